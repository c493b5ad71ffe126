// The narrow walk: a block stages a span of many short rows, and a few lanes take each row.
//
// Global memory sees only long contiguous copies, however short or misaligned the rows are.
#pragma once

#include "kernels/cross_entropy/count.h"
#include "kernels/cross_entropy/lanes.h"

namespace lossrt::kernels::cross_entropy {

constexpr int kNarrowMaxThreads = 256;

struct NarrowScratch {
  CopyBarrier barriers[kMaxSlots];
  Total of_warp[kNarrowMaxThreads / kWarpSize];
};

// Where a span of one tensor's rows lies in a slot. Rows that are close together come in one copy,
// padding included; rows that are far apart come one by one.
struct SpanLayout {
  u32 offset;     // in the slot
  u32 pitch;      // bytes from one row to the next in the slot
  u32 skew;       // rows one by one: what each adds to the misalignment
  i32 row_bytes;  // without padding
  bool one_copy;

  LOSSRT_DEVICE u32 row_offset(u32 first_misalignment, u32 row) const {
    return offset + (row * pitch) + ((first_misalignment + (row * skew)) % kVectorBytes);
  }
};

struct NarrowParams {
  Params problem;
  SpanLayout logits;
  SpanLayout targets;
  i32 lanes_log2;
  i32 span_rows;
  u32 spans_per_batch;
  u32 spans;
  i32 slots;
  u32 first_slot;  // offsets and sizes in shared memory, in bytes
  u32 slot_bytes;
  u32 gradient_offset;  // where a dense span's gradient is gathered; 0 writes rows directly
  bool bulk;
};

struct Span {
  u32 batch;
  i64 first_row;
  int rows;

  LOSSRT_DEVICE Span(const NarrowParams& params, u32 span)
      : batch(params.problem.batches == 1 ? 0 : span / params.spans_per_batch),
        first_row(i64{span - (batch * params.spans_per_batch)} * params.span_rows),
        rows(static_cast<int>(min<i64>(params.span_rows, params.problem.rows - first_row))) {}
};

template <class T>
LOSSRT_DEVICE void fetch_span(const NarrowParams& params, Ring& ring, u32 index, int slot) {
  ring.fill(slot, [&] {
    const Span span(params, index);
    const auto copy = [&](const Tensor& tensor, const SpanLayout& layout, int element_bytes) {
      const u32 destination = params.first_slot + (slot * params.slot_bytes) + layout.offset;
      const int copies = layout.one_copy ? 1 : span.rows;
      const int bytes = layout.row_bytes +
                        (layout.one_copy ? (span.rows - 1) * static_cast<int>(layout.pitch) : 0);
      // A power of two: all copiers for one copy, else those that a row needs.
      const int team_log2 = layout.one_copy ? 10 : (params.bulk ? 0 : params.lanes_log2);
      const Team team{thread_index() & ((1 << team_log2) - 1), min(1 << team_log2, ring.copiers())};
      LOSSRT_NO_UNROLL
      for (int i = thread_index() >> team_log2; i < copies;
           i += max(ring.copiers() >> team_log2, 1)) {
        ring.copy(slot, destination + (i * layout.pitch),
                  tensor.row_bytes(span.batch, span.first_row + i, element_bytes), bytes,
                  {tensor.data, tensor.end}, team);
      }
    };
    copy(params.problem.logits, params.logits, sizeof(T));
    copy(params.problem.targets, params.targets, params.problem.target_bytes);
  });
}

// Scores the rows of one staged span. `factor` is unused without kGradient.
template <class V, bool kGradient, class Real = typename V::Real>
LOSSRT_DEVICE Total score_span(const NarrowParams& params, const Span& span, u32 slot_offset,
                               int lanes_log2, Real factor) {
  using T = typename V::Element;
  const Params& problem = params.problem;
  const int classes = V::classes(problem);
  const Team team{thread_index() & ((1 << lanes_log2) - 1), 1 << lanes_log2};
  const u32 logits_shift = misalignment(problem.logits.row<T>(span.batch, span.first_row));
  const u32 targets_shift =
      misalignment(problem.targets.row_bytes(span.batch, span.first_row, problem.target_bytes));
  const i64 first_position = (span.batch * problem.rows) + span.first_row;

  T* first_out = nullptr;
  if constexpr (kGradient) {
    first_out = problem.gradient.row<T>(span.batch, span.first_row);
    if (params.gradient_offset != 0) {
      first_out =
          reinterpret_cast<T*>(shared_memory() + params.gradient_offset + misalignment(first_out));
    }
  }

  Real loss = 0;
  Real weight = 0;
  // Whole warps stay in the loop for the shuffles; teams past the end repeat the last row unseen.
  const int team_in_warp = lane_index() >> lanes_log2;
  LOSSRT_NO_UNROLL
  for (int next = thread_index() >> lanes_log2; next - team_in_warp < span.rows;
       next += block_threads() >> lanes_log2) {
    const bool active = next < span.rows;
    const int index = min(next, span.rows - 1);
    const u32 targets = slot_offset + params.targets.row_offset(targets_shift, index);
    const Segment<V> segment{
        {slot_offset + params.logits.row_offset(logits_shift, index)}, {targets}, 0, classes};
    const Row<V> row(problem, first_position + index,
                     [&] { return read_index(shared_memory() + targets, problem.target_bytes); });

    Statistics<V> statistics;
    segment.absorb_into(problem, statistics, team);
    const ScoredRow<V> scored(problem, row, merge_lanes(problem, statistics, team.size),
                              widen(segment.logits[row.target]));
    if (active && team.rank == 0) {
      loss += scored.write_outputs();
      weight += row.share;
    }

    if constexpr (kGradient) {
      const RowGradient<V> gradient = scored.gradient(factor);
      T* const out = first_out + (index * problem.gradient.row_stride);
      if (active && row.kept) {
        segment.template write_gradient<kVectorBytes>(
            problem, gradient, out, team, [](T* to, auto packed) { store_pack(to, packed); });
      } else if (active) {
        zero_span(out, classes, team);
      }
      sync_warp();  // another lane may have written the ordinary formula at the target
      if (!V::has(problem, kSoftTargets) && active && row.kept && team.rank == 0) {
        out[row.target] = narrow<T>(gradient.at_target);
      }
    }
  }
  return {loss, weight};
}

template <class V, bool kGradient>
LOSSRT_DEVICE void narrow_walk(const NarrowParams& params) {
  using T = typename V::Element;
  const Params& problem = params.problem;
  auto& scratch = *reinterpret_cast<NarrowScratch*>(shared_memory());
  Ring ring(scratch.barriers, params.slots, params.bulk);
  wait_for_inputs(problem);

  u32 ahead = block_index();
  LOSSRT_NO_UNROLL
  for (int slot = 0; slot < params.slots && ahead < params.spans; ++slot, ahead += grid_blocks()) {
    fetch_span<T>(params, ring, ahead, slot);
  }
  typename V::Real factor = 0;
  if constexpr (kGradient) factor = gradient_factor<V>(problem);
  const bool gathers = kGradient && params.gradient_offset != 0;

  Total total;
  int slot = 0;
  LOSSRT_NO_UNROLL
  for (u32 index = block_index(); index < params.spans; index += grid_blocks()) {
    const Span span(params, index);
    ring.wait(slot);
    total = total + score_span<V, kGradient>(params, span,
                                             params.first_slot + (slot * params.slot_bytes),
                                             params.lanes_log2, factor);
    if (ahead < params.spans || gathers) sync_block();
    if (ahead < params.spans) {
      fetch_span<T>(params, ring, ahead, slot);
      ahead += grid_blocks();
    }
    if (gathers) {
      T* const out = problem.gradient.row<T>(span.batch, span.first_row);
      const u8* gathered = shared_memory() + params.gradient_offset + misalignment(out);
      flush_span(out, reinterpret_cast<const T*>(gathered), span.rows * V::classes(problem));
      sync_block();  // before the next span's gradient replaces this one
    }
    slot = slot + 1 == params.slots ? 0 : slot + 1;
  }

  if (problem.loss.totals == nullptr) return;
  total = sum_block(total, scratch.of_warp);
  if (thread_index() == 0) problem.loss.totals[block_index()] = total;
}

template <class V>
LOSSRT_DEVICE void narrow_rows(const NarrowParams& params) {
  if (params.problem.gradient.data != nullptr) {
    narrow_walk<V, true>(params);
  } else {
    narrow_walk<V, false>(params);
  }
}

}  // namespace lossrt::kernels::cross_entropy
