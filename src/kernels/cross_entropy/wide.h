// The wide walk: each block takes one slice of one row.
#pragma once

#include "kernels/cross_entropy/cluster_merge.h"
#include "kernels/cross_entropy/slice.h"

namespace lossrt::kernels::cross_entropy {

// One block's way through its row.
template <class V, class T = typename V::Element, class Real = typename V::Real>
class WideBlock {
 public:
  // Synchronises the block.
  LOSSRT_DEVICE WideBlock(const WideParams& params, WideScratch<V>& scratch)
      : params_(params),
        problem_(params.problem),
        scratch_(scratch),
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
      absorb_slices();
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
  LOSSRT_DEVICE int turns() const {
    return is_heavy(sizeof(T), V::kFeatureSet) ? params_.turns : 1;
  }
  LOSSRT_DEVICE bool clustered() const { return params_.phase == Phase::kWhole && slices() > 1; }
  LOSSRT_DEVICE ClusterMerge<V> cluster() const { return {scratch_, slices() * turns()}; }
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

  LOSSRT_DEVICE Statistics<V> merge_warps() const {
    return merge_lanes(problem_, scratch_.of_warp[lane_index() & (warps() - 1)].as(), warps());
  }

  LOSSRT_DEVICE void absorb_slices() {
    LOSSRT_NO_UNROLL
    for (int turn = 0; turn < turns(); ++turn) {
      slice_.absorb(scratch_);
      if (turns() == 1) return;
      sync_block();
      slice_.advance();
      slice_.fetch_from(0);
      if (warp_index() == (turn & (warps() - 1))) {
        const Statistics<V> of_slice = merge_warps();
        if (lane_index() == 0) cluster().post(of_slice, turn);
      }
      sync_block();  // before the next slice's warps replace these statistics
    }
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
    Statistics<V> statistics = turns() > 1 ? cluster().merge_inbox(problem_) : merge_warps();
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
  auto& scratch = *reinterpret_cast<WideScratch<V>*>(shared_pointer(shared_origin()));
  if (params.slices.divisor > 1) ClusterMerge<V>::initialise(scratch);
  WideBlock<V>(params, scratch).run();
}

}  // namespace lossrt::kernels::cross_entropy
