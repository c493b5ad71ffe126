// The strided walk, for many classes on a middle axis. A block stages a tile of neighbouring rows
// by a slice of their classes, and a tile's blocks form a cluster.
//
// The gradient replaces the logits on chip, and leaves in whole vectors. A slice that does not fit
// is swept there and back, as in the wide walk.
#pragma once

#include "kernels/rows/strided_params.h"
#include "kernels/rows/sums.h"

namespace lossrt::kernels::rows {

template <class V, class T = typename V::Element, class Real = typename V::Real>
class StridedBlock {
 public:
  using Params = typename V::Params;
  using Statistics = typename V::Statistics;

  LOSSRT_DEVICE StridedBlock(const StridedParams<Params>& params, StridedScratch& scratch)
      : params_(params),
        problem_(params.problem),
        scratch_(scratch),
        team_(Team::of(thread_index(), params.lanes_log2)),
        row_in_tile_(thread_index() >> params.lanes_log2),
        rank_(static_cast<int>(slice())),
        batch_(params.tiles_per_batch.quotient(tile())),
        first_row_(i64{params.tiles_per_batch.remainder(tile())} * params.tile_step),
        rows_(overlaps_next() ? tile_rows() : own_rows()),
        first_class_(
            static_cast<int>(min<i64>(i64{rank_} * params.slice_classes, V::classes(problem_)))),
        classes_(min(params.slice_classes, V::classes(problem_) - first_class_)),
        logits_(stage(params.logits, problem_.logits)),
        targets_(
            stage(params.targets, V::is_paired(problem_) ? problem_.targets : problem_.logits)) {}

  LOSSRT_DEVICE void run() {
    if (clustered()) open_cluster();
    if (params_.step != StridedStep::kAll) wait_for_previous_kernel();
    wait_for_inputs(problem_);
    const i64 target = V::is_paired(problem_) ? 0 : read_index(problem_, batch_, index());
    Lines piece = params_.step == StridedStep::kGradient ? last_piece() : piece_at(0, 0);
    if (params_.step != StridedStep::kScore) fetch(piece);
    row_ = make_row<V>(problem_, position(), [=] { return target; });
    const bool wants_gradient = problem_.gradient.data != nullptr;
    const Real factor = wants_gradient ? gradient_factor<V>(problem_, scratch_.of_count) : 0;

    const bool absorbs = params_.step <= StridedStep::kRecord;
    Statistics statistics;
    if (absorbs) statistics = merge_lanes(problem_, absorb_slice(piece), team_.size);
    if (clustered() || !absorbs) statistics = merge_slices(statistics);
    if (params_.step == StridedStep::kRecord || params_.step == StridedStep::kScore) {
      leave_record(statistics);
      if (params_.step == StridedStep::kRecord) return;
    }

    if (!absorbs && holds_target(0, classes_)) {
      target_logit_ = problem_.logits.template row<T>(
          batch_, index())[target_of<V>(row_) * problem_.logits.class_stride];
    }
    const auto scored = score_row<V>(problem_, row_, statistics, widen(target_logit_));
    if (params_.step != StridedStep::kGradient) write_outputs(scored);
    if (wants_gradient) write_gradient(scored.gradient(factor), piece);
  }

 private:
  // Outside a cluster, blocks that run together take neighbouring tiles, which share cache lines.
  LOSSRT_DEVICE u32 tile() const {
    return params_.step == StridedStep::kAll ? params_.slices.quotient(block_index())
                                             : params_.tiles.remainder(block_index());
  }
  LOSSRT_DEVICE u32 slice() const {
    if (params_.step == StridedStep::kAll) return params_.slices.remainder(block_index());
    return params_.tiles.quotient(block_index());
  }
  LOSSRT_DEVICE bool is_last_tile() const { return problem_.rows - first_row_ <= tile_rows(); }
  LOSSRT_DEVICE bool overlaps_next() const { return params_.overlaps && !is_last_tile(); }
  LOSSRT_DEVICE int own_rows() const {
    return is_last_tile() ? static_cast<int>(problem_.rows - first_row_) : params_.tile_step;
  }
  // Teams past the last row stay for the shuffles and the barriers, and write nothing.
  LOSSRT_DEVICE i64 index() const { return first_row_ + min(row_in_tile_, rows_ - 1); }
  LOSSRT_DEVICE i64 position() const { return (batch_ * problem_.rows) + index(); }
  LOSSRT_DEVICE int tile_rows() const { return block_threads() >> params_.lanes_log2; }
  LOSSRT_DEVICE int slices() const { return static_cast<int>(params_.slices.divisor); }
  LOSSRT_DEVICE bool clustered() const { return slices() > 1 && params_.step == StridedStep::kAll; }
  LOSSRT_DEVICE bool is_active() const { return row_in_tile_ < rows_; }

  // Among these of the slice's classes.
  LOSSRT_DEVICE int target_line(int first) const {
    return target_of<V>(row_) - first_class_ - first;
  }
  LOSSRT_DEVICE bool holds_target(int first, int count) const {
    return is_active() && target_line(first) >= 0 && target_line(first) < count;
  }

  LOSSRT_DEVICE T* corner_of(const Tensor& tensor) const {
    return tensor.row<T>(batch_, first_row_) + (first_class_ * tensor.class_stride);
  }
  LOSSRT_DEVICE StagedLines stage(const LineLayout& layout, const Tensor& tensor) const {
    return {params_.copiers, layout, tensor, corner_of(tensor), rows_ * int{sizeof(T)}, classes_};
  }

  LOSSRT_DEVICE Lines piece_at(int first, int first_in_ring) const {
    return {first, min(params_.piece_classes, classes_ - first), first_in_ring};
  }
  LOSSRT_DEVICE Lines last_piece() const {
    const int last = max(classes_ - 1, 0) / params_.piece_classes;
    return piece_at(last * params_.piece_classes, last % 2 * params_.piece_classes);
  }
  // The next piece if `direction` is 1, and the one before if it is -1.
  LOSSRT_DEVICE Lines beside(const Lines& piece, int direction) const {
    return piece_at(piece.first + (direction * params_.piece_classes),
                    params_.piece_classes - piece.first_in_ring);
  }

  LOSSRT_DEVICE void fetch(const Lines& piece) const {
    logits_.fetch(piece);
    if (V::is_paired(problem_)) targets_.fetch(piece);
  }

  // A team's lanes take the classes in turn. This is element `i` of a chunk from line `first` on.
  LOSSRT_DEVICE T& element(const StagedLines& of, const Lines& piece, int first, int i) const {
    const u32 start = of.address(piece, first) + (row_in_tile_ * u32{sizeof(T)});
    return *reinterpret_cast<T*>(shared_pointer(start + (i * (team_.size * of.pitch()))));
  }
  LOSSRT_DEVICE int class_of(const Lines& piece, int first, int i) const {
    return first_class_ + piece.first + first + (i * team_.size);
  }

  template <int N>
  LOSSRT_DEVICE auto chunk(const Lines& piece, int first) const {
    const auto gather = [&](auto at) {
      Array<Real, N> values;
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) values[i] = widen(at(i));
      return values;
    };
    const auto from = [&](const StagedLines& of) {
      return gather([&](int i) { return element(of, piece, first, i); });
    };
    return V::template chunk<N>(
        problem_, from(logits_), [&] { return from(targets_); },
        [&](const Real* weights) {
          return gather([&](int i) { return weights[class_of(piece, first, i)]; });
        });
  }

  // Calls visit(first, chunk) for long chunks, then short ones, then single classes.
  template <int N = strided_chunk(sizeof(T)), class Visit>
  LOSSRT_DEVICE void for_each_chunk(const Lines& piece, int first, Visit visit) const {
    LOSSRT_NO_UNROLL
    for (; first + ((N - 1) * team_.size) < piece.count; first += N * team_.size) {
      visit(first, chunk<N>(piece, first));
    }
    if constexpr (N > 1) {
      if (first < piece.count) for_each_chunk<(N > 4 ? 4 : 1)>(piece, first, visit);
    }
  }

  // From the first piece, which is on its way, to the last.
  LOSSRT_DEVICE Statistics absorb_slice(Lines& piece) {
    LongSum<Statistics, 2 * kStepsBeforeSpill> sum;  // whose steps are half a wide walk's
    LOSSRT_NO_UNROLL
    for (;; piece = beside(piece, 1)) {
      const bool is_last = piece.first + piece.count == classes_;
      wait_for_vector_copies();
      sync_block();
      if (!is_last) fetch(beside(piece, 1));
      if (holds_target(piece.first, piece.count)) {
        target_logit_ = element(logits_, piece, target_line(piece.first), 0);
      }
      if (is_active()) {
        for_each_chunk(piece, team_.rank, [&](int first, const auto& chunk) {
          sum.step(problem_).absorb(problem_, chunk,
                                    [&](int i) { return class_of(piece, first, i); });
        });
      }
      if (is_last) return sum.result(problem_);
    }
  }

  LOSSRT_DEVICE void open_cluster() const {
    if (thread_index() == 0) barrier_init(&scratch_.inbox_barrier, 1);
    sync_block();
    if (thread_index() == 0) {
      barrier_arrive_expecting(&scratch_.inbox_barrier,
                               words_of<Statistics>() * tile_rows() * slices());
    }
    cluster_arrive();
  }

  LOSSRT_DEVICE u32* mail_from(int rank) const {
    return reinterpret_cast<u32*>(shared_memory() + params_.inbox +
                                  (((rank * tile_rows()) + row_in_tile_) * sizeof(Statistics)));
  }

  LOSSRT_DEVICE i64 all_rows() const { return problem_.batches * problem_.rows; }
  LOSSRT_DEVICE u32* record_of(int slice) const {
    return params_.records + (slice * words_of<Statistics>() * all_rows()) + position();
  }

  LOSSRT_DEVICE void leave_record(const Statistics& statistics) const {
    if (!is_active() || team_.rank != 0) return;
    int word = 0;
    for_each_word(statistics,
                  [&](u32 bits) { return record_of(rank_)[word++ * all_rows()] = bits; });
  }

  // Through the cluster, or from records. A team's lanes share out the slices.
  LOSSRT_DEVICE Statistics merge_slices(const Statistics& own) const {
    if (clustered()) {
      cluster_wait();
      LOSSRT_NO_UNROLL
      for (int rank = team_.rank; rank < slices(); rank += team_.size) {
        send_sum(mail_from(rank_), own, &scratch_.inbox_barrier, rank);
      }
      barrier_wait(&scratch_.inbox_barrier, 0);
    }
    const int count = clustered() ? slices() : params_.recorded_slices;
    Statistics all;
    LOSSRT_NO_UNROLL
    for (int slice = team_.rank; slice < count && is_active(); slice += team_.size) {
      int word = 0;
      all.merge(problem_, for_each_word(Statistics{}, [&](u32) {
                  return clustered() ? mail_from(slice)[word++]
                                     : record_of(slice)[word++ * all_rows()];
                }));
    }
    return merge_lanes(problem_, all, team_.size);
  }

  // As in the wide walk, the slice that holds a row's target does this. Synchronises the block.
  LOSSRT_DEVICE void write_outputs(const typename V::ScoredRow& scored) const {
    const bool writes = holds_target(0, classes_) && row_in_tile_ < own_rows() && team_.rank == 0;
    const Real loss = sum_lanes(writes ? scored.write_outputs() : 0);
    const Real weight = sum_lanes(writes ? row_.share : 0);
    if (lane_index() == 0) scratch_.of_totals[warp_index()] = {loss, weight};
    sync_block();
    if (problem_.loss.totals == nullptr || thread_index() != 0) return;
    Total total;
    LOSSRT_NO_UNROLL
    for (int warp = 0; warp < block_threads() / kWarpSize; ++warp) {
      total = total + scratch_.of_totals[warp];
    }
    problem_.loss.totals[block_index()] = total;
  }

  // Backwards from the last piece. If the block has absorbed them, the last two are still on chip.
  LOSSRT_DEVICE void write_gradient(const typename V::Gradient& gradient, Lines piece) const {
    T* const out = corner_of(problem_.gradient);
    const Edges edges{!params_.overlaps || first_row_ == 0, !overlaps_next()};
    bool has_next = params_.step == StridedStep::kAll;
    LOSSRT_NO_UNROLL
    for (;; piece = beside(piece, -1), has_next = false) {
      if (!has_next) {
        wait_for_vector_copies();
        sync_block();
        if (piece.first != 0) fetch(beside(piece, -1));
      }
      if (is_active()) replace_logits(gradient, piece);
      sync_block();
      logits_.flush(piece, out, params_.gradient, edges);
      if (piece.first == 0) return;
    }
  }

  LOSSRT_DEVICE void replace_logits(const typename V::Gradient& gradient,
                                    const Lines& piece) const {
    for_each_chunk(piece, team_.rank, [&](int first, const auto& chunk) {
      const auto values = gradient(problem_, chunk);
      LOSSRT_UNROLL
      for (int i = 0; i < int{sizeof values / sizeof(Real)}; ++i) {
        element(logits_, piece, first, i) = round_to<T>(row_.kept ? values[i] : 0);
      }
    });
    const int line = target_line(piece.first);
    if (!V::is_paired(problem_) && row_.kept && holds_target(piece.first, piece.count) &&
        (line & (team_.size - 1)) == team_.rank) {
      element(logits_, piece, line, 0) = round_to<T>(gradient_at_target<V>(gradient));
    }
  }

  const StridedParams<Params>& params_;
  const Params& problem_;
  StridedScratch& scratch_;
  Team team_;
  int row_in_tile_;
  int rank_;
  u32 batch_;
  i64 first_row_;
  int rows_;  // with those that overlap the next tile
  int first_class_;
  int classes_;
  StagedLines logits_;
  StagedLines targets_;  // if they are paired
  typename V::Row row_;
  T target_logit_{};  // if the slice holds it
};

template <RowLoss V>
LOSSRT_DEVICE void strided(const StridedParams<typename V::Params>& params) {
  static_assert(!V::kTwoRounds);
  StridedBlock<V>(params, *reinterpret_cast<StridedScratch*>(shared_memory())).run();
}

}  // namespace lossrt::kernels::rows
