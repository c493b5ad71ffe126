// Streams a block's slice of a row through shared memory.
//
// A slice that fits in the ring is read once. Of a longer one, the gradient takes what is still on
// chip first and then reads the rest backwards, most recent first, while the L2 cache has it.
#pragma once

#include "kernels/cross_entropy/wide_params.h"

namespace lossrt::kernels::cross_entropy {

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
    measure();
    logits_ = problem.logits.row<T>(batch, row) + first_class;
    const u32 ring_start = shared_origin() + params.first_slot;
    staged_logits_ = ring_start + misalignment(logits_, kLineBytes);
    if (V::has(problem, kSoftTargets)) {
      targets_ = problem.targets.row<T>(batch, row) + first_class;
      staged_targets_ = ring_start + params.soft_offset + misalignment(targets_, kLineBytes);
    }
  }

  // Becomes the row's next slice. Slices are whole cache lines, so the misalignment stays.
  LOSSRT_DEVICE void advance() {
    first_class += count;
    logits_ += count;
    if (V::has(params_.problem, kSoftTargets)) targets_ += count;
    measure();
  }

  LOSSRT_DEVICE void fetch(int piece, int slot) {
    ring_.fill(slot, [&](Team team) {
      const auto copy = [&](u32 staged, const T* source, const Tensor& tensor) {
        // NOLINTBEGIN(clang-analyzer-core.NullPointerArithm): it assumes that params can change
        ring_.copy(slot, staged + (slot * params_.slot_bytes),
                   reinterpret_cast<const u8*>(source + start(piece)),
                   length(piece) * int{sizeof(T)}, kLineBytes, {tensor.data, tensor.end}, team,
                   is_forward());
        // NOLINTEND(clang-analyzer-core.NullPointerArithm)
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
  LOSSRT_DEVICE void measure() {
    count = min(static_cast<int>(params_.slice_classes.divisor),
                V::classes(params_.problem) - first_class);
    pieces = static_cast<int>(count == 0 ? 0 : params_.piece_classes.quotient(count - 1) + 1);
  }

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

}  // namespace lossrt::kernels::cross_entropy
