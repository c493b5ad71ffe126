// The wide walk: each block takes one slice of one row, and streams it through shared memory.
//
// A slice that fits in the ring is read once. Of a longer one, the gradient takes what is still on
// chip first and then reads the rest backwards, most recent first, while the L2 cache has it.
#pragma once

#include "kernels/cross_entropy/count.h"
#include "kernels/cross_entropy/lanes.h"

namespace lossrt::kernels::cross_entropy {

constexpr int kWideMaxThreads = 256;
constexpr int kMaxClusterBlocks = 16;

enum class Phase : i32 {
  kWhole,    // a row's slices form a cluster, and meet in its shared memory
  kPartial,  // each slice leaves a record in global memory,
  kFinish,   // and a second launch merges a row's records and goes on from there
};

template <class V>
struct SliceRecord {
  Statistics<V> statistics;
  typename V::Real target_logit;  // by the second launch, a gradient in place may have replaced it
};

template <class V>
struct WideScratch {
  CopyBarrier barriers[kMaxSlots];
  Statistics<V> of_warp[kWideMaxThreads / kWarpSize];
  Statistics<V> of_block[kMaxClusterBlocks];
};

struct WideParams {
  Params problem;
  void* records;  // [row][slice]
  i32 records_per_row;
  Phase phase;
  u32 slices;  // blocks for each row
  i32 slice_classes;
  i32 slots;
  u32 first_slot;  // offsets and sizes in shared memory, in bytes
  u32 slot_bytes;
  u32 soft_offset;  // from a piece's logits to its soft targets
  bool bulk;
};

// A block's slice, cut into pieces of one tile for each thread.
template <class V>
class Slice {
 public:
  using T = typename V::Element;

  LOSSRT_DEVICE Slice(const WideParams& params, Ring& ring, i64 batch, i64 row, u32 slice)
      : params_(params), ring_(ring), piece_classes_(block_threads() * kTileBytes / sizeof(T)) {
    const Params& problem = params.problem;
    const int classes = V::classes(problem);
    first_class = static_cast<int>(min<i64>(i64{slice} * params.slice_classes, classes));
    count = min(params.slice_classes, classes - first_class);
    pieces = static_cast<int>(ceil_div<u32>(count, piece_classes_));
    logits_ = problem.logits.row<T>(batch, row) + first_class;
    if (V::has(problem, kSoftTargets)) targets_ = problem.targets.row<T>(batch, row) + first_class;
  }

  LOSSRT_DEVICE void fetch(int piece, int slot) {
    ring_.fill(slot, [&] {
      const auto copy = [&](u32 destination, const T* source, const Tensor& tensor) {
        ring_.copy(slot, destination, reinterpret_cast<const u8*>(source + start(piece)),
                   length(piece) * int{sizeof(T)}, {tensor.data, tensor.end},
                   {thread_index(), ring_.copiers()});
      };
      copy(offset(slot), logits_, params_.problem.logits);
      if (V::has(params_.problem, kSoftTargets)) {
        copy(offset(slot) + params_.soft_offset, targets_, params_.problem.targets);
      }
    });
  }

  LOSSRT_DEVICE Segment<V> await(int piece, int slot) {
    ring_.wait(slot);
    return {{offset(slot) + misalignment(logits_)},
            {offset(slot) + params_.soft_offset + misalignment(targets_)},
            first_class + start(piece),
            length(piece)};
  }

  // Piece p always lives in slot p % slots.
  LOSSRT_DEVICE void fetch_from(int first_piece) {
    LOSSRT_NO_UNROLL
    for (int piece = first_piece; piece < min(pieces, first_piece + params_.slots); ++piece) {
      fetch(piece, first_piece == 0 ? piece : piece % params_.slots);
    }
  }

  LOSSRT_DEVICE Statistics<V> absorb() {
    LongStatistics<V> statistics;
    LOSSRT_NO_UNROLL
    for (int piece = 0, slot = 0; piece < pieces; ++piece) {
      Statistics<V>& recent = statistics.step(params_.problem);
      await(piece, slot).absorb_into(params_.problem, recent, block());
      if (piece + params_.slots < pieces) {
        sync_block();
        fetch(piece + params_.slots, slot);
      }
      slot = slot + 1 == params_.slots ? 0 : slot + 1;
    }
    return statistics.result(params_.problem);
  }

  LOSSRT_DEVICE void write_gradient(const RowGradient<V>& gradient, T* row_out) {
    constexpr int kSectorBytes = 32;  // so that no two warps write halves of one sector
    int slot = pieces <= params_.slots ? pieces - 1 : (pieces - 1) % params_.slots;
    LOSSRT_NO_UNROLL
    for (int piece = pieces - 1; piece >= 0; --piece) {
      const Segment<V> segment = await(piece, slot);
      segment.template write_gradient<kSectorBytes>(
          params_.problem, gradient, row_out + segment.first_class, block(),
          [](T* out, auto packed) {
            store_streaming(reinterpret_cast<Bytes16*>(out), bit_cast<Bytes16>(packed));
          });
      if (piece >= params_.slots) {
        sync_block();
        fetch(piece - params_.slots, slot);
      }
      slot = (slot == 0 ? params_.slots : slot) - 1;
    }
  }

  static LOSSRT_DEVICE Team block() { return {thread_index(), block_threads()}; }

  int first_class;
  int count;
  int pieces;

 private:
  LOSSRT_DEVICE int start(int piece) const { return piece * piece_classes_; }
  LOSSRT_DEVICE int length(int piece) const { return min(piece_classes_, count - start(piece)); }
  LOSSRT_DEVICE u32 offset(int slot) const {
    return params_.first_slot + (slot * params_.slot_bytes);
  }

  const WideParams& params_;
  Ring& ring_;
  int piece_classes_;
  const T* logits_;
  const T* targets_ = nullptr;
};

template <class V>
LOSSRT_DEVICE Statistics<V> merge_block(const Params& params, Statistics<V> own,
                                        WideScratch<V>& scratch) {
  own = merge_lanes(params, own, kWarpSize);
  const int warps = block_threads() / kWarpSize;
  if (warps == 1) return own;
  if (lane_index() == 0) scratch.of_warp[warp_index()] = own;
  sync_block();
  return merge_lanes(params, scratch.of_warp[lane_index() & (warps - 1)].as(), warps);
}

// Each block pushes its statistics to all the others. Pulling would need a second barrier, to keep
// every block alive until the last has read. The caller has arrived once at the cluster's barrier.
template <class V>
LOSSRT_DEVICE Statistics<V> merge_cluster(const Params& params, const Statistics<V>& own,
                                          WideScratch<V>& scratch, int rank, int blocks) {
  cluster_wait();  // all blocks have started, so their shared memory exists
  if (thread_index() < blocks) {
    *static_cast<Statistics<V>*>(in_cluster_block(scratch.of_block + rank, thread_index())) = own;
  }
  cluster_arrive();
  cluster_wait();
  const int source = lane_index() % kMaxClusterBlocks;
  return merge_lanes(params, source < blocks ? scratch.of_block[source].as() : Statistics<V>{},
                     kMaxClusterBlocks);
}

template <class V>
LOSSRT_DEVICE void wide(const WideParams& params) {
  using T = typename V::Element;
  using Real = typename V::Real;
  const Params& problem = params.problem;
  auto& scratch = *reinterpret_cast<WideScratch<V>*>(shared_memory());
  Ring ring(scratch.barriers, params.slots, params.bulk);

  const u32 position = params.slices == 1 ? block_index() : block_index() / params.slices;
  const u32 rank = block_index() - (position * params.slices);
  const u32 batch = problem.batches == 1 ? 0 : position / static_cast<u32>(problem.rows);
  const u32 index = position - (batch * static_cast<u32>(problem.rows));
  Slice<V> slice(params, ring, batch, index, rank);
  auto* const records =
      static_cast<SliceRecord<V>*>(params.records) + (i64{position} * params.records_per_row);
  const bool clustered = params.phase == Phase::kWhole && params.slices > 1;
  const bool wants_gradient = problem.gradient.data != nullptr;

  if (params.phase != Phase::kWhole) wait_for_previous_kernel();
  wait_for_inputs(problem);
  const Row<V> row(problem, position, [&] { return read_index(problem, batch, index); });

  // All blocks of a row agree on `kept`, so all or none of them reach the barriers.
  Statistics<V> statistics;
  T target_logit{};
  if (row.kept) {
    if (clustered) cluster_arrive_relaxed();
    if (params.phase != Phase::kFinish || wants_gradient) {
      slice.fetch_from(params.phase == Phase::kFinish ? max(slice.pieces - params.slots, 0) : 0);
    }
    if (params.phase == Phase::kFinish) {
      if (thread_index() < params.records_per_row)
        statistics = records[thread_index()].statistics.as();
      target_logit = narrow<T>(records->target_logit);
    } else {
      // Read before the merge's barriers, and so before any block writes a gradient in place.
      target_logit = problem.logits.row<T>(batch, index)[row.target];
      statistics = slice.absorb();
    }
    statistics = merge_block(problem, statistics, scratch);
    if (clustered) {
      statistics = merge_cluster(problem, statistics, scratch, static_cast<int>(rank),
                                 static_cast<int>(params.slices));
    }
  }
  if (params.phase == Phase::kPartial) {
    if (thread_index() == 0) records[rank] = {statistics, widen(target_logit)};
    return;
  }

  const ScoredRow<V> scored(problem, row, statistics, widen(target_logit));
  if (rank == 0 && thread_index() == 0) {
    const Real loss = scored.write_outputs();
    if (problem.loss.totals != nullptr) problem.loss.totals[position] = {loss, row.share};
  }
  if (!wants_gradient) return;

  sync_warp();
  T* const out = problem.gradient.row<T>(batch, index);
  if (!row.kept) {
    zero_span(out + slice.first_class, slice.count, slice.block());
    wait_for_previous_kernel();  // no run may end before its counting kernel
    return;
  }
  const RowGradient<V> gradient = scored.gradient(gradient_factor<V>(problem));
  slice.write_gradient(gradient, out);
  if (!V::has(problem, kSoftTargets) && row.target >= slice.first_class &&
      row.target - slice.first_class < slice.count) {
    sync_block();  // some other thread has just written the ordinary formula there
    if (thread_index() == 0) out[row.target] = narrow<T>(gradient.at_target);
  }
}

}  // namespace lossrt::kernels::cross_entropy
