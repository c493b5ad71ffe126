// The wide walk: each block takes one slice of one row, and a row's blocks form a cluster.
#pragma once

#include "kernels/rows/cluster_merge.h"
#include "kernels/rows/slice.h"

namespace lossrt::kernels::rows {

// One block's way through its row.
template <class V, class T = typename V::Element, class Real = typename V::Real>
class WideBlock {
 public:
  using Params = typename V::Params;
  using Statistics = typename V::Statistics;

  // Synchronises the block.
  LOSSRT_DEVICE WideBlock(const WideParams<Params>& params, WideScratch<V>& scratch)
      : params_(params),
        problem_(params.problem),
        scratch_(scratch),
        position_(params.slices.quotient(block_index())),
        rank_(static_cast<int>(params.slices.remainder(block_index()))),
        slice_(params, params.problem, scratch_.barriers, batch(), index(), rank_) {}

  LOSSRT_DEVICE void run() {
    if (params_.eager) prefetch_parameters(params_);
    wait_for_inputs(problem_);
    const i64 target = V::is_paired(problem_) ? 0 : read_index(problem_, batch(), index());
    if (params_.eager) slice_.start();
    row_ = make_row<V>(problem_, position_, [=] { return target; });
    // All blocks of a row agree on this, so all or none of them reach the cluster's barriers.
    if (!row_.kept) {
      skip();
      return;
    }

    if (!params_.eager) slice_.start();
    if (clustered()) open_cluster();
    const T target_logit = thread_index() == 0 ? read_target_logit() : T{};
    const Real factor = wants_gradient() ? gradient_factor<V>(problem_, scratch_.of_count) : 0;
    if (thread_index() == 0) {
      scratch_.row = row_;
      scratch_.factor = factor;
      scratch_.target_logit = widen(target_logit);
    }
    absorb_slices();
    if (clustered()) cluster_wait();
    sync_block();
    if constexpr (V::kTwoRounds) run_second_round();
    row_ = scratch_.row;
    if (is_warp_on_duty()) conclude();
    if (wants_gradient()) write_gradient();
  }

 private:
  LOSSRT_DEVICE u32 batch() const { return params_.rows.quotient(position_); }
  LOSSRT_DEVICE u32 index() const { return params_.rows.remainder(position_); }
  LOSSRT_DEVICE int slices() const { return static_cast<int>(params_.slices.divisor); }
  LOSSRT_DEVICE int turns() const {
    return V::kIsComputeBound && !V::kTwoRounds ? params_.turns : 1;
  }
  LOSSRT_DEVICE bool clustered() const { return slices() > 1; }
  LOSSRT_DEVICE bool wants_gradient() const { return problem_.gradient.data != nullptr; }
  LOSSRT_DEVICE T* gradient_row() const {
    return problem_.gradient.template row<T>(batch(), index());
  }

  template <class Sum>
  LOSSRT_DEVICE ClusterMerge<Sum> cluster(MergeScratch<Sum>& merge) const {
    return {merge, slices() * turns()};
  }

  // The slice that holds the target also writes the row's outputs. So the only block that needs the
  // target's logit is the only one that can overwrite it in place.
  LOSSRT_DEVICE int owner() const {
    return static_cast<int>(params_.slice_classes.quotient(target_of<V>(row_)));
  }
  LOSSRT_DEVICE bool is_owner() const { return slices() == 1 || owner() == rank_; }

  LOSSRT_DEVICE T read_target_logit() const {
    if (V::is_paired(problem_) || !is_owner()) return {};
    return problem_.logits.template row<T>(batch(), index())[target_of<V>(row_)];
  }

  LOSSRT_DEVICE void open_cluster() const {
    if (thread_index() == 0) {
      cluster(scratch_.merge).open();
      if constexpr (V::kTwoRounds) cluster(scratch_.second.merge).open();
    }
    cluster_arrive();
  }

  LOSSRT_DEVICE void absorb_slices() {
    LOSSRT_NO_UNROLL
    for (int turn = 0; turn < turns(); ++turn) {
      slice_.template absorb<Direction::kForwards>(scratch_.merge, problem_);
      if (turns() == 1) return;
      slice_.release();
      slice_.advance();
      slice_.start();
      if (warp_index() == (turn & (block_warps() - 1))) {
        const Statistics of_slice = merge_warps(problem_, scratch_.merge);
        if (lane_index() == 0) cluster(scratch_.merge).post(of_slice, turn);
      }
      sync_block();  // before the next slice's warps replace these statistics
    }
  }

  // The sum over the whole row: in every block if `for_all`, and else only in the owner.
  template <class Sum>
  LOSSRT_DEVICE Sum merge_row(MergeScratch<Sum>& merge, bool for_all) const {
    if (turns() > 1) return cluster(merge).merge_inbox(problem_);
    const Sum own = merge_warps(problem_, merge);
    if (!clustered()) return own;
    cluster(merge).send(own, rank_, for_all ? lane_index() < slices() : lane_index() == owner());
    return for_all || is_owner() ? cluster(merge).receive(problem_) : own;
  }

  LOSSRT_DEVICE void run_second_round() {
    if (is_warp_on_duty()) {
      const Statistics of_first = merge_row(scratch_.merge, true);
      if (lane_index() == 0) scratch_.second.of_first = of_first;
    }
    sync_block();
    slice_.template absorb<Direction::kBackwards>(scratch_.second.merge,
                                                  scratch_.second.of_first.second_round(problem_));
    sync_block();
  }

  // From the warps' sums to the row's outputs and `scratch_.gradient`.
  LOSSRT_DEVICE void conclude() {
    Statistics statistics;
    if constexpr (V::kTwoRounds) {
      statistics = scratch_.second.of_first;
      statistics.complete(merge_row(scratch_.second.merge, wants_gradient()));
    } else {
      statistics = merge_row(scratch_.merge, wants_gradient());
    }
    if (lane_index() != 0) return;
    const auto scored = score_row<V>(problem_, row_, statistics, scratch_.target_logit);
    if (wants_gradient()) scratch_.gradient = scored.gradient(scratch_.factor);
    if (is_owner()) write_outputs(scored);
  }

  LOSSRT_DEVICE void write_outputs(const typename V::ScoredRow& scored) const {
    const Real loss = scored.write_outputs();
    if (problem_.loss.totals != nullptr) problem_.loss.totals[position_] = {loss, row_.share};
  }

  LOSSRT_DEVICE void write_gradient() {
    constexpr Direction kNext = V::kTwoRounds ? Direction::kForwards : Direction::kBackwards;
    sync_block();
    const typename V::Gradient gradient = scratch_.gradient;
    slice_.template write_gradient<kNext>(gradient, gradient_row());
    if (V::is_paired(problem_) || !is_owner()) return;
    sync_block();  // some other thread has just written the ordinary formula at the target
    if (thread_index() == 0)
      gradient_row()[target_of<V>(row_)] = round_to<T>(gradient_at_target<V>(scratch_.gradient));
  }

  LOSSRT_DEVICE void skip() {
    slice_.drain();  // an eager fetch must land before the block exits
    if (rank_ == 0 && thread_index() == 0) write_outputs(score_row<V>(problem_, row_, {}, 0));
    if (wants_gradient() && !params_.zeroes_later) slice_.zero_gradient(gradient_row());
    wait_for_previous_kernel();  // no run may end before its counting kernel
  }

  const WideParams<Params>& params_;
  const Params& problem_;
  WideScratch<V>& scratch_;
  u32 position_;
  int rank_;
  Slice<V> slice_;
  typename V::Row row_;
};

template <RowLoss V>
LOSSRT_DEVICE void wide(const WideParams<typename V::Params>& params) {
  auto& scratch = *reinterpret_cast<WideScratch<V>*>(shared_pointer(shared_origin()));
  if (thread_index() == 0) {
    ClusterMerge<typename V::Statistics>::initialise(scratch.merge);
    if constexpr (V::kTwoRounds) ClusterMerge<typename V::Sums>::initialise(scratch.second.merge);
  }
  WideBlock<V>(params, scratch).run();
}

}  // namespace lossrt::kernels::rows
