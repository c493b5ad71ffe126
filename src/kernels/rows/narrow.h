// The narrow walk: a block stages a span of many short rows at a time, and a Scorer deals them out.
//
// Global memory sees only long contiguous copies, however short or misaligned the rows are.
#pragma once

#include "kernels/hardware/vector_stores.h"
#include "kernels/rows/divisor.h"

namespace lossrt::kernels::rows {

constexpr int kSpanThreads = 128;  // 64 lose 3% to 10%, and 256 gain nothing

struct SpanScratch : SumScratch {
  CopyBarrier barriers[kMaxSlots];
};

// How a span of one tensor gets into a slot. All sizes are in bytes.
struct SpanLayout {
  enum Copies : i32 {
    kOne,      // rows are close together, and come with their padding
    kByRow,    // rows are far apart
    kByClass,  // classes are on the middle axis
  };

  i64 batch_bytes, row_bytes;  // strides in global memory
  i64 line_bytes;              // from one copy's source to the next
  u32 row_step, class_step;    // strides in the slot
  i32 first_row_bytes;         // what one copy holds of a span of one row
  i32 unit;                    // see Ring::copy
  u32 bytes;                   // of the slot
  Copies copies;
};

struct SpanGeometry {
  SpanLayout logits;
  SpanLayout targets;
  SpanLayout gradient;  // where it is gathered; never with its padding
  i32 lanes_log2;
  i32 span_rows;
  i32 span_step;  // less by a vector where spans may overlap, as the strided walk's tiles do
  bool overlaps;
  FastDivisor spans_per_batch;
  // The first blocks loop over the first spans. Each later span has a block of its own, so that the
  // hardware's scheduler evens out the end.
  u32 looping_blocks;
  u32 looped_spans;
  i32 slots;
  u32 first_slot;  // offsets and sizes in shared memory, in bytes
  u32 slot_bytes;
  u32 gradient_offset;  // where the gradient is gathered; 0 if teams write their rows directly
  bool packed;          // classes are contiguous, and the gradient, if any, is dense
  bool bulk;
};

template <class Params>
struct SpanParams : SpanGeometry {
  Params problem;
};

// Consecutive rows of one batch, and their place in a slot.
struct Span {
  u32 batch;
  i64 first_row;
  int own_rows;
  int rows;  // with those that overlap the next span
  const u8* logits_source;
  const u8* targets_source;
  u32 logits;  // shared addresses of the first row
  u32 targets;

  template <class Params>
  LOSSRT_DEVICE Span(const SpanParams<Params>& params, u32 span, u32 slot_address)
      : batch(params.spans_per_batch.quotient(span)),
        first_row(static_cast<i64>(u64{params.spans_per_batch.remainder(span)} *
                                   static_cast<u32>(params.span_step))),
        own_rows(static_cast<int>(min<i64>(params.span_rows + 1, params.problem.rows - first_row))),
        rows(own_rows),
        logits_source(source(params.problem.logits, params.logits)),
        targets_source(source(params.problem.targets, params.targets)),
        logits(slot_address + misalignment(logits_source, params.logits.unit)),
        targets(slot_address + params.logits.bytes +
                misalignment(targets_source, params.targets.unit)) {
    if (rows <= params.span_rows) return;
    own_rows = params.span_step;
    rows = params.overlaps ? params.span_rows : own_rows;
  }

  LOSSRT_DEVICE i64 first_position(const Problem& problem) const {
    return (batch * problem.rows) + first_row;
  }

  // The shared address at which the first row's gradient is gathered, for `out` in global memory.
  static LOSSRT_DEVICE u32 gathered(const SpanGeometry& params, const void* out) {
    return shared_origin() + params.gradient_offset + misalignment(out);
  }

  template <class Params>
  LOSSRT_DEVICE void fetch(const SpanParams<Params>& params, Ring& ring, int slot,
                           Team copiers) const {
    const bool is_forward = params.problem.gradient.data == nullptr;
    const auto copy = [&](const Tensor& tensor, const SpanLayout& layout, const u8* from, u32 to) {
      const bool by_row = layout.copies == SpanLayout::kByRow;
      const int bytes =
          layout.first_row_bytes + (by_row ? 0 : (rows - 1) * static_cast<int>(layout.row_step));
      const Bounds bounds{tensor.data, tensor.end};
      if (layout.copies == SpanLayout::kOne) {
        ring.copy(slot, to, from, bytes, layout.unit, bounds, copiers, is_forward);
        return;
      }
      // The copy engine takes a line from each thread; otherwise a few threads share each.
      int team_log2 = by_row ? params.lanes_log2 : 5;
      if (params.bulk) team_log2 = 0;
      const Team team = Team::of(copiers.rank, team_log2);
      LOSSRT_NO_UNROLL
      for (int line = copiers.rank >> team_log2; line < (by_row ? rows : params.problem.classes);
           line += copiers.size >> team_log2) {
        ring.copy(slot, to + (line * (by_row ? layout.row_step : layout.class_step)),
                  from + (line * layout.line_bytes), bytes, layout.unit, bounds, team, is_forward);
      }
    };
    copy(params.problem.logits, params.logits, logits_source, logits);
    copy(params.problem.targets, params.targets, targets_source, targets);
  }

  // The whole block writes the gathered gradient.
  template <class T, class Params>
  LOSSRT_DEVICE void flush(const SpanParams<Params>& params, int classes) const {
    const SpanLayout& layout = params.gradient;
    T* const out = params.problem.gradient.template row<T>(batch, first_row);
    const auto line = [&](int index, int count, Team team) {
      const u32 step = layout.copies == SpanLayout::kByRow ? layout.row_step : layout.class_step;
      flush_range(
          out + (index * (layout.line_bytes / i64{sizeof(T)})),
          reinterpret_cast<const T*>(shared_pointer(gathered(params, out) + (index * step))), count,
          team, {!params.overlaps || first_row == 0, rows == own_rows});
    };
    if (layout.copies == SpanLayout::kOne) {
      line(0, rows * classes, {thread_index(), block_threads()});
      return;
    }
    const bool by_row = layout.copies == SpanLayout::kByRow;
    const int log2 = by_row ? 2 : 5;  // of the threads that share a line
    LOSSRT_NO_UNROLL
    for (int index = thread_index() >> log2; index < (by_row ? rows : classes);
         index += block_threads() >> log2) {
      line(index, by_row ? classes : rows, Team::of(thread_index(), log2));
    }
  }

 private:
  LOSSRT_DEVICE const u8* source(const Tensor& tensor, const SpanLayout& layout) const {
    return tensor.data + (batch * layout.batch_bytes) + (first_row * layout.row_bytes);
  }
};

// Scorer::score<V, kGradient>(params, span, factor) returns this thread's part of the span's sum.
template <class Scorer, class V>
LOSSRT_DEVICE Total score_span(const SpanParams<typename V::Params>& params, const Span& span,
                               typename V::Real factor) {
  if constexpr (V::kCanDropRowOptions) {
    if (params.problem.has_no_row_options)
      return score_span<Scorer, typename V::WithoutRowOptions>(params, span, factor);
  }
  if (params.problem.gradient.data != nullptr)
    return Scorer::template score<V, true>(params, span, factor);
  return Scorer::template score<V, false>(params, span, factor);
}

template <class Scorer, RowLoss V>
LOSSRT_DEVICE void narrow(const SpanParams<typename V::Params>& params) {
  using T = typename V::Element;
  const auto& problem = params.problem;
  auto& scratch = *reinterpret_cast<SpanScratch*>(shared_pointer(shared_origin()));
  Ring ring(scratch.barriers, params.slots, params.bulk);
  const u32 ring_start = shared_origin() + params.first_slot;
  const auto span_in = [&](int slot, u32 index) {
    return Span(params, index, ring_start + (slot * params.slot_bytes));
  };
  const auto fetch = [&](int slot, u32 index) {
    ring.fill(slot, [&](Team copiers) { span_in(slot, index).fetch(params, ring, slot, copiers); });
  };
  prefetch_parameters(params);
  wait_for_inputs(problem);

  const bool loops = block_index() < params.looping_blocks;
  const u32 first =
      loops ? block_index() : params.looped_spans + (block_index() - params.looping_blocks);
  const u32 end = loops ? params.looped_spans : first + 1;
  const u32 step = max(params.looping_blocks, 1U);
  u32 ahead = first;
  LOSSRT_NO_UNROLL
  for (int slot = 0; slot < params.slots && ahead < end; ++slot, ahead += step) {
    fetch(slot, ahead);
  }
  const auto factor =
      problem.gradient.data != nullptr ? gradient_factor<V>(problem, scratch.of_count) : 0;
  const bool gathers = params.gradient_offset != 0;

  Total total;
  int slot = 0;
  LOSSRT_NO_UNROLL
  for (u32 index = first; index < end; index += step) {
    const Span span = span_in(slot, index);
    ring.wait(slot);
    total = total + score_span<Scorer, V>(params, span, factor);
    if (ahead < end) {
      ring.release();
      fetch(slot, ahead);
      ahead += step;
    } else if (gathers) {
      sync_block();
    }
    if (gathers) {
      span.flush<T>(params, V::classes(problem));
      sync_block();  // before the next span's gradient replaces this one
    }
    slot = slot + 1 == params.slots ? 0 : slot + 1;
  }

  if (problem.loss.totals == nullptr) return;
  total = sum_block(total, scratch.of_totals);
  if (thread_index() == 0) problem.loss.totals[block_index()] = total;
}

}  // namespace lossrt::kernels::rows
