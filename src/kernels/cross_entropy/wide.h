// The wide walk: each block takes one slice of one row, and streams it through shared memory.
//
// A slice that fits in the ring is read once. Of a longer one, the gradient takes what is still on
// chip first and then reads the rest backwards, most recent first, while the L2 cache has it.
#pragma once

#include "kernels/cross_entropy/count.h"
#include "kernels/cross_entropy/lanes.h"

namespace lossrt::kernels::cross_entropy {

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
  CopyBarrier inbox_barrier;
  f64 of_count[kMaxWalkWarps];
  Statistics<V> of_warp[kMaxWalkWarps];

  // Set aside while the slice is absorbed. Spilled to local memory instead, they would cost 5%:
  // even a trickle of writes slows a stream of reads from DRAM.
  Row<V> row;
  typename V::Real factor;
  typename V::Real target_logit;
  RowGradient<V> gradient;
  // A block that needs neither leaves their room to the ring: on short rows that is more blocks.
  Statistics<V, f64> spilled[kMaxWalkWarps];
  u32 inbox[kMaxClusterBlocks][sizeof(Statistics<V>) / sizeof(u32)];
};

struct WideParams {
  Params problem;
  void* records;  // [row][slice]
  i32 records_per_row;
  Phase phase;
  FastDivisor slices;  // blocks for each row
  FastDivisor rows;
  FastDivisor piece_classes;
  FastDivisor slice_classes;
  i32 slots;
  u32 first_slot;  // offsets and sizes in shared memory, in bytes
  u32 slot_bytes;
  u32 soft_offset;  // from a piece's logits to its soft targets
  bool bulk;
  bool zeroes_later;  // skipped rows are left to zero_skipped_rows
  bool eager;  // fetch a row before knowing that it is kept, where latency matters more than bytes
};

// A block's slice, cut into pieces of one tile for each thread.
template <class V>
class Slice {
 public:
  using T = typename V::Element;

  LOSSRT_DEVICE Slice(const WideParams& params, CopyBarrier* barriers, i64 batch, i64 row,
                      u32 slice)
      : params_(params), ring_(barriers, params.slots, params.bulk) {
    const Params& problem = params.problem;
    const int classes = V::classes(problem);
    first_class = static_cast<int>(min<u32>(slice * params.slice_classes.divisor, classes));
    count = min(static_cast<int>(params.slice_classes.divisor), classes - first_class);
    pieces = static_cast<int>(count == 0 ? 0 : params.piece_classes.quotient(count - 1) + 1);
    logits_ = problem.logits.row<T>(batch, row) + first_class;
    const u32 ring_start = shared_origin() + params.first_slot;
    staged_logits_ = ring_start + misalignment(logits_, kLineBytes);
    if (V::has(problem, kSoftTargets)) {
      targets_ = problem.targets.row<T>(batch, row) + first_class;
      staged_targets_ = ring_start + params.soft_offset + misalignment(targets_, kLineBytes);
    }
  }

  LOSSRT_DEVICE void fetch(int piece, int slot) {
    ring_.fill(slot, [&](Team team) {
      const auto copy = [&](u32 staged, const T* source, const Tensor& tensor) {
        ring_.copy(slot, staged + (slot * params_.slot_bytes),
                   reinterpret_cast<const u8*>(source + start(piece)),
                   length(piece) * int{sizeof(T)}, kLineBytes, {tensor.data, tensor.end}, team,
                   is_forward());
      };
      copy(staged_logits_, logits_, params_.problem.logits);
      if (V::has(params_.problem, kSoftTargets))
        copy(staged_targets_, targets_, params_.problem.targets);
    });
  }

  LOSSRT_DEVICE Segment<V> await(int piece, int slot) {
    ring_.wait(slot);
    return {{staged_logits_ + (slot * params_.slot_bytes)},
            {staged_targets_ + (slot * params_.slot_bytes)},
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

  // Leaves each warp's statistics in `scratch.of_warp`. As in LongStatistics, long sums spill into
  // f64, but by the warp and into shared memory, which costs the inner loop no registers.
  LOSSRT_DEVICE void absorb(WideScratch<V>& scratch) {
    const Params& problem = params_.problem;

    int piece = 0;
    int slot = 0;
    LOSSRT_NO_UNROLL
    do {
      const bool first_round = piece == 0;
      Statistics<V> recent;
      LOSSRT_NO_UNROLL
      for (const int end = min(piece + kStepsBeforeSpill, pieces); piece < end; ++piece) {
        await(piece, slot).absorb_into(problem, recent, block());
        if (const int next = piece + params_.slots; next < pieces) {
          sync_block();
          fetch(next, slot);
        }
        slot = slot + 1 == params_.slots ? 0 : slot + 1;
      }
      recent = merge_lanes(problem, recent, kWarpSize);
      if (lane_index() == 0) {
        if (pieces > kStepsBeforeSpill) {
          Statistics<V, f64>& spilled = scratch.spilled[warp_index()];
          Statistics<V, f64> all = recent.template as<f64>();
          if (!first_round) all.merge(problem, spilled.as());
          spilled = all;
          recent = all.template as<typename V::Real>();
        }
        scratch.of_warp[warp_index()] = recent;
      }
    } while (piece < pieces);
  }

  LOSSRT_DEVICE void write_gradient(const RowGradient<V>& gradient, T* row_out) {
    constexpr int kSectorBytes = 32;  // so that no two warps write halves of one sector
    int slot = pieces <= params_.slots ? pieces - 1 : (pieces - 1) % params_.slots;
    LOSSRT_NO_UNROLL
    for (int piece = pieces - 1; piece >= 0; --piece) {
      const Segment<V> segment = await(piece, slot);
      segment.template write_gradient<kSectorBytes>(
          params_.problem, gradient, row_out + segment.first_class, block(), StreamingStore{});
      if (piece >= params_.slots) {
        sync_block();
        fetch(piece - params_.slots, slot);
      }
      slot = (slot == 0 ? params_.slots : slot) - 1;
    }
  }

  LOSSRT_DEVICE void drain() {
    LOSSRT_NO_UNROLL
    for (int slot = 0; slot < params_.slots; ++slot) ring_.wait(slot);
  }

  static LOSSRT_DEVICE Team block() { return {thread_index(), block_threads()}; }

  int first_class;
  int count;
  int pieces;

 private:
  LOSSRT_DEVICE bool is_forward() const { return params_.problem.gradient.data == nullptr; }

  LOSSRT_DEVICE int start(int piece) const { return piece * piece_classes(); }
  LOSSRT_DEVICE int length(int piece) const { return min(piece_classes(), count - start(piece)); }
  LOSSRT_DEVICE int piece_classes() const {
    return static_cast<int>(params_.piece_classes.divisor);
  }

  const WideParams& params_;
  Ring ring_;

  const T* logits_;
  const T* targets_ = nullptr;
  u32 staged_logits_;  // where they lie in slot 0
  u32 staged_targets_ = 0;
};

// Merges the statistics of a cluster's blocks. Each pushes its own to those that need them, which
// then wait only for their own inbox; pulling would keep every block alive until the last had read.
template <class V>
class ClusterMerge {
 public:
  LOSSRT_DEVICE ClusterMerge(WideScratch<V>& scratch, int blocks)
      : scratch_(scratch), blocks_(blocks) {}

  // As early as possible, so that the other blocks never wait for this one to have started.
  LOSSRT_DEVICE void open() const {
    if (thread_index() == 0) {
      int words = 0;
      for_each_word(Statistics<V>{}, [&](u32 word) {
        ++words;
        return word;
      });
      barrier_init(&scratch_.inbox_barrier, 1);
      barrier_arrive_expecting(&scratch_.inbox_barrier, words * blocks_);
    }
    cluster_arrive();
  }

  // One warp calls this and `receive`, after a cluster_wait. Lane i sends to block i, if `to_mine`.
  LOSSRT_DEVICE void send(const Statistics<V>& own, int rank, bool to_mine) const {
    if (!to_mine) return;
    u32* next = scratch_.inbox[rank];
    for_each_word(own, [&](u32 word) {
      send_word(next++, word, &scratch_.inbox_barrier, lane_index());
      return word;
    });
  }

  LOSSRT_DEVICE Statistics<V> receive(const Params& params) const {
    barrier_wait(&scratch_.inbox_barrier, 0);
    const int lanes = blocks_ <= 4 ? 4 : kMaxClusterBlocks;
    const int source = lane_index() & (lanes - 1);
    const u32* next = scratch_.inbox[source];
    Statistics<V> part;
    if (source < blocks_) part = for_each_word(part, [&](u32) { return *next++; });
    return merge_lanes(params, part, lanes);
  }

 private:
  template <class Convert>
  static LOSSRT_DEVICE Statistics<V> for_each_word(const Statistics<V>& statistics,
                                                   Convert convert) {
    return statistics.template map<typename V::Real>(
        [&](auto field) { return map_words(field, convert); });
  }

  WideScratch<V>& scratch_;
  int blocks_;
};

// One block's way through its row.
template <class V, class T = typename V::Element, class Real = typename V::Real>
class WideBlock {
 public:
  explicit LOSSRT_DEVICE WideBlock(const WideParams& params)
      : params_(params),
        problem_(params.problem),
        scratch_(*reinterpret_cast<WideScratch<V>*>(shared_pointer(shared_origin()))),

        position_(params.slices.quotient(block_index())),
        rank_(static_cast<int>(params.slices.remainder(block_index()))),
        slice_(params, scratch_.barriers, batch(), index(), rank_) {}

  LOSSRT_DEVICE void run() {
    if (params_.phase != Phase::kWhole) wait_for_previous_kernel();
    wait_for_inputs(problem_);
    const i64 target = V::has(problem_, kSoftTargets) ? 0 : read_index(problem_, batch(), index());
    if (params_.eager) slice_.fetch_from(0);
    row_ = Row<V>(problem_, position_, [=] { return target; });
    // All blocks of a row agree on this, so all or none of them reach the cluster's barriers.
    if (!row_.kept) {
      skip();
      return;
    }

    if (!params_.eager && (params_.phase != Phase::kFinish || wants_gradient())) {
      slice_.fetch_from(params_.phase == Phase::kFinish ? max(slice_.pieces - params_.slots, 0)
                                                        : 0);
    }
    if (clustered()) cluster().open();
    const T target_logit = thread_index() == 0 ? read_target_logit() : T{};
    const Real factor = wants_gradient() ? gradient_factor<V>(problem_, scratch_.of_count) : 0;
    if (thread_index() == 0) {
      scratch_.row = row_;
      scratch_.factor = factor;
      scratch_.target_logit = widen(target_logit);
    }
    if (params_.phase == Phase::kFinish) {
      absorb_records();
    } else {
      slice_.absorb(scratch_);
    }
    if (clustered()) cluster_wait();
    sync_block();
    row_ = scratch_.row;
    // One warp is enough, and blocks choose different ones to spread the work over the schedulers.
    if (static_cast<u32>(warp_index()) == (block_index() & (warps() - 1))) {
      conclude(scratch_.target_logit, scratch_.factor);
    }
    if (wants_gradient()) write_gradient();
  }

 private:
  LOSSRT_DEVICE u32 batch() const { return params_.rows.quotient(position_); }
  LOSSRT_DEVICE u32 index() const { return params_.rows.remainder(position_); }
  static LOSSRT_DEVICE int warps() { return block_threads() / kWarpSize; }
  LOSSRT_DEVICE int slices() const { return static_cast<int>(params_.slices.divisor); }
  LOSSRT_DEVICE bool clustered() const { return params_.phase == Phase::kWhole && slices() > 1; }
  LOSSRT_DEVICE ClusterMerge<V> cluster() const { return {scratch_, slices()}; }
  LOSSRT_DEVICE T* gradient_row() const {
    return problem_.gradient.template row<T>(batch(), index());
  }

  LOSSRT_DEVICE bool wants_gradient() const {
    return problem_.gradient.data != nullptr && params_.phase != Phase::kPartial;
  }

  LOSSRT_DEVICE SliceRecord<V>* records() const {
    return static_cast<SliceRecord<V>*>(params_.records) +
           (i64{position_} * params_.records_per_row);
  }

  // The slice that holds the target also writes the row's outputs. So the only block that needs the
  // target's logit is the only one that can overwrite it in place.
  LOSSRT_DEVICE int owner() const {
    return static_cast<int>(params_.slice_classes.quotient(row_.target));
  }
  LOSSRT_DEVICE bool is_owner() const { return slices() == 1 || owner() == rank_; }

  LOSSRT_DEVICE T read_target_logit() const {
    if (!is_owner()) return {};
    if (params_.phase == Phase::kFinish) return narrow<T>(records()[owner()].target_logit);
    return problem_.logits.template row<T>(batch(), index())[row_.target];
  }

  LOSSRT_DEVICE void absorb_records() {
    Statistics<V> part;
    if (thread_index() < params_.records_per_row) part = records()[thread_index()].statistics.as();
    part = merge_lanes(problem_, part, kWarpSize);
    if (lane_index() == 0) scratch_.of_warp[warp_index()] = part;
  }

  LOSSRT_DEVICE void write_outputs(const ScoredRow<V>& scored) const {
    const Real loss = scored.write_outputs();
    if (problem_.loss.totals != nullptr) problem_.loss.totals[position_] = {loss, row_.share};
  }

  // From the warps' statistics to the row's outputs and `scratch_.gradient`.
  LOSSRT_DEVICE void conclude(Real target_logit, Real factor) {
    Statistics<V> statistics =
        merge_lanes(problem_, scratch_.of_warp[lane_index() & (warps() - 1)].as(), warps());
    if (clustered()) {
      cluster().send(statistics, rank_,
                     wants_gradient() ? lane_index() < slices() : lane_index() == owner());
      if (!wants_gradient() && !is_owner()) return;
      statistics = cluster().receive(problem_);
    }
    if (lane_index() != 0) return;
    if (params_.phase == Phase::kPartial) {
      records()[rank_] = {statistics, target_logit};
      return;
    }
    const ScoredRow<V> scored(problem_, row_, statistics, target_logit);
    if (wants_gradient()) scratch_.gradient = scored.gradient(factor);
    if (is_owner()) write_outputs(scored);
  }

  LOSSRT_DEVICE void write_gradient() {
    sync_block();
    const RowGradient<V> gradient = scratch_.gradient;
    slice_.write_gradient(gradient, gradient_row());
    if (V::has(problem_, kSoftTargets) || !is_owner()) return;
    sync_block();  // some other thread has just written the ordinary formula at the target
    if (thread_index() == 0) gradient_row()[row_.target] = narrow<T>(scratch_.gradient.at_target);
  }

  LOSSRT_DEVICE void skip() {
    slice_.drain();  // an eager fetch must land before the block exits
    if (params_.phase == Phase::kPartial) return;
    if (rank_ == 0 && thread_index() == 0) write_outputs(ScoredRow<V>(problem_, row_, {}, 0));
    if (wants_gradient() && !params_.zeroes_later)
      zero_run(gradient_row() + slice_.first_class, slice_.count, slice_.block(), StreamingStore{});
    wait_for_previous_kernel();  // no run may end before its counting kernel
  }

  const WideParams& params_;
  const Params& problem_;
  WideScratch<V>& scratch_;
  u32 position_;
  int rank_;
  Slice<V> slice_;
  Row<V> row_;
};

template <class V>
LOSSRT_DEVICE void wide(const WideParams& params) {
  WideBlock<V>(params).run();
}

}  // namespace lossrt::kernels::cross_entropy
