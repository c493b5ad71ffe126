// Streams a block's slice of a row through shared memory.
//
// A slice that fits in the ring is read once. A longer one is swept back and forth, so that each
// sweep begins with what is still on chip, and goes on with what the L2 cache had last.
#pragma once

#include "kernels/rows/wide_params.h"

namespace lossrt::kernels::rows {

LOSSRT_DEVICE Team whole_block() { return {thread_index(), block_threads()}; }
LOSSRT_DEVICE int block_warps() { return block_threads() / kWarpSize; }

// One warp is enough for a row's last steps, and blocks choose different ones to spread the work
// over the schedulers.
LOSSRT_DEVICE bool is_warp_on_duty() {
  return static_cast<u32>(warp_index()) == (block_index() & (block_warps() - 1));
}

// One warp calls it, after a sync_block.
template <class Params, class Sum>
LOSSRT_DEVICE Sum merge_warps(const Params& params, const MergeScratch<Sum>& merge) {
  return merge_lanes(params, merge.of_warp[lane_index() & (block_warps() - 1)].as(), block_warps());
}

// Leaves each warp's sum over all pieces in `merge.of_warp`. As in LongSum, a long one spills
// into f64, but by the warp and into shared memory, which costs the inner loop no registers.
template <class Params, class Sum, class AbsorbPiece>
LOSSRT_DEVICE void sum_pieces(const Params& params, MergeScratch<Sum>& merge, int pieces,
                              int before_spill, AbsorbPiece absorb_piece) {
  int piece = 0;
  LOSSRT_NO_UNROLL
  do {
    const bool is_first = piece == 0;
    Sum recent;
    LOSSRT_NO_UNROLL
    for (const int end = min(piece + before_spill, pieces); piece < end; ++piece) {
      absorb_piece(recent, piece);
    }
    recent = merge_lanes(params, recent, kWarpSize);
    if (lane_index() == 0) {
      if (pieces > before_spill) {
        InF64<Sum> all = recent.template as<f64>();
        if (!is_first) all.merge(params, merge.spilled[warp_index()].as());
        merge.spilled[warp_index()] = all;
        recent = all.template as<typename Sum::Number>();
      }
      merge.of_warp[warp_index()] = recent;
    }
  } while (piece < pieces);
}

enum class Direction : u8 { kForwards, kBackwards };

// A block's slice, cut into pieces of whole tiles for each thread. Piece p lives in slot p % slots.
template <class V>
class Slice {
 public:
  using T = typename V::Element;
  using Params = typename V::Params;

  // Synchronises the block.
  LOSSRT_DEVICE Slice(const Slicing& slicing, const Params& problem, CopyBarrier* barriers,
                      i64 batch, i64 row, u32 slice)
      : slicing_(slicing), problem_(problem), ring_(barriers, slicing.slots, slicing.bulk) {
    first_class =
        static_cast<int>(min<u32>(slice * slicing.slice_classes.divisor, V::classes(problem)));
    measure();
    logits_ = problem.logits.template row<T>(batch, row) + first_class;
    const u32 ring_start = shared_origin() + slicing.first_slot;
    staged_logits_ = ring_start + misalignment(logits_, kLineBytes);
    if (V::is_paired(problem)) {
      targets_ = problem.targets.template row<T>(batch, row) + first_class;
      staged_targets_ = ring_start + slicing.targets_offset + misalignment(targets_, kLineBytes);
    }
  }

  // Becomes the row's next slice. Slices are whole cache lines, so the misalignment stays.
  LOSSRT_DEVICE void advance() {
    first_class += count;
    logits_ += count;
    if (V::is_paired(problem_)) targets_ += count;
    measure();
  }

  // Fills the ring for a first sweep, which goes forwards.
  LOSSRT_DEVICE void start() {
    LOSSRT_NO_UNROLL
    for (int piece = 0; piece < min(pieces, slicing_.slots); ++piece) fetch(piece, piece, false);
  }

  template <Direction kDirection, class Sum, class Context>
  LOSSRT_DEVICE void absorb(MergeScratch<Sum>& merge, const Context& context) {
    int slot = first_slot<kDirection>();
    sum_pieces(problem_, merge, pieces, slicing_.pieces_before_spill, [&](Sum& sum, int step) {
      take<kDirection>(step, slot, [&](const Segment<V>& segment) {
        segment.absorb_into(problem_, sum, context, whole_block());
      });
    });
  }

  template <Direction kDirection>
  LOSSRT_DEVICE void write_gradient(const typename V::Gradient& gradient, T* row_out) {
    constexpr int kSectorBytes = 32;  // so that no two warps write halves of one sector
    int slot = first_slot<kDirection>();
    LOSSRT_NO_UNROLL
    for (int step = 0; step < pieces; ++step) {
      take<kDirection>(step, slot, [&](const Segment<V>& segment) {
        segment.template write_gradient<kSectorBytes>(
            problem_, gradient, row_out + segment.first_class, whole_block(), StreamingStore{});
      });
    }
  }

  LOSSRT_DEVICE void zero_gradient(T* row_out) const {
    zero_range(row_out + first_class, count, whole_block(), StreamingStore{});
  }

  // The whole block calls this before it starts again.
  LOSSRT_DEVICE void release() const { ring_.release(); }

  LOSSRT_DEVICE void drain() {
    LOSSRT_NO_UNROLL
    for (int slot = 0; slot < slicing_.slots; ++slot) ring_.wait(slot);
  }

  int first_class;
  int count;
  int pieces;

 private:
  LOSSRT_DEVICE void measure() {
    count =
        min(static_cast<int>(slicing_.slice_classes.divisor), V::classes(problem_) - first_class);
    pieces = static_cast<int>(count == 0 ? 0 : slicing_.piece_classes.quotient(count - 1) + 1);
  }

  template <Direction kDirection>
  LOSSRT_DEVICE int first_slot() const {
    if (kDirection == Direction::kForwards) return 0;
    return pieces <= slicing_.slots ? pieces - 1 : (pieces - 1) % slicing_.slots;
  }

  // One step of a sweep: visits its piece, refills the slot and moves on to the next.
  template <Direction kDirection, class Visit>
  LOSSRT_DEVICE void take(int step, int& slot, Visit visit) {
    constexpr bool kForwards = kDirection == Direction::kForwards;
    const int slots = slicing_.slots;
    const int piece = kForwards ? step : pieces - 1 - step;
    ring_.wait(slot);
    visit(Segment<V>{{staged_logits_ + (slot * slicing_.slot_bytes)},
                     {staged_targets_ + (slot * slicing_.slot_bytes)},
                     first_class + offset(piece),
                     length(piece)});
    if (step + slots < pieces) {
      ring_.release();
      fetch(kForwards ? piece + slots : piece - slots, slot, !kForwards);
    }
    if constexpr (kForwards) {
      slot = slot + 1 == slots ? 0 : slot + 1;
    } else {
      slot = (slot == 0 ? slots : slot) - 1;
    }
  }

  LOSSRT_DEVICE void fetch(int piece, int slot, bool is_repeat) {
    ring_.fill(slot, [&](Team team) {
      const bool unrepeated = is_repeat || piece + slicing_.slots >= pieces;
      const bool last_use =
          slicing_.evict == Evict::kAll || (slicing_.evict == Evict::kUnrepeated && unrepeated);
      const auto copy = [&](u32 staged, const T* source, const Tensor& tensor) {
        // NOLINTBEGIN(clang-analyzer-core.NullPointerArithm): it assumes that params can change
        ring_.copy(slot, staged + (slot * slicing_.slot_bytes),
                   reinterpret_cast<const u8*>(source + offset(piece)),
                   length(piece) * int{sizeof(T)}, kLineBytes, {tensor.data, tensor.end}, team,
                   last_use);
        // NOLINTEND(clang-analyzer-core.NullPointerArithm)
      };
      copy(staged_logits_, logits_, problem_.logits);
      if (V::is_paired(problem_)) copy(staged_targets_, targets_, problem_.targets);
    });
  }

  LOSSRT_DEVICE int offset(int piece) const { return piece * piece_classes(); }
  LOSSRT_DEVICE int length(int piece) const { return min(piece_classes(), count - offset(piece)); }
  LOSSRT_DEVICE int piece_classes() const {
    return static_cast<int>(slicing_.piece_classes.divisor);
  }

  const Slicing& slicing_;
  const Params& problem_;
  Ring ring_;

  const T* logits_;
  const T* targets_ = nullptr;
  u32 staged_logits_;  // where they lie in slot 0
  u32 staged_targets_ = 0;
};

}  // namespace lossrt::kernels::rows
