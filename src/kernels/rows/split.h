// The split walk: a row's slices are independent blocks, which merge through records in global
// memory. One launch leaves the records, and a later one goes on from them. That serves rows that
// are too few for a cluster each to fill the GPU, and classes that are sharded over several.
#pragma once

#include "kernels/rows/record.h"
#include "kernels/rows/slice.h"

namespace lossrt::kernels::rows {

template <class Params>
struct SplitParams : Slicing {
  Params problem;
  Exchange exchange;
};

template <class V, class T = typename V::Element, class Real = typename V::Real>
class SplitBlock {
 public:
  using Params = typename V::Params;

  LOSSRT_DEVICE SplitBlock(const SplitParams<Params>& params, WideScratch<V>& scratch)
      : params_(params),
        problem_(params.problem),
        exchange_(params.exchange),
        scratch_(scratch),
        position_(params.slices.quotient(block_index())),
        rank_(static_cast<int>(params.slices.remainder(block_index()))),
        slice_(params, params.problem, scratch_.barriers, batch(), index(), rank_) {}

  LOSSRT_DEVICE void run() {
    wait_for_previous_kernel();
    let_next_kernel_start();
    row_ = make_row<V>(problem_, position_, [&] { return read_index(problem_, batch(), index()); });
    if (exchange_.parts == nullptr) {
      record_slice();
    } else if (exchange_.records != nullptr) {
      if (warp_index() == 0) leave(merge_parts());
    } else {
      finish();
    }
  }

 private:
  LOSSRT_DEVICE u32 batch() const { return params_.rows.quotient(position_); }
  LOSSRT_DEVICE u32 index() const { return params_.rows.remainder(position_); }
  LOSSRT_DEVICE int local_target() const { return target_of<V>(row_) - exchange_.first_class; }

  LOSSRT_DEVICE bool holds_target() const {
    const i64 offset = i64{local_target()} - slice_.first_class;
    return !V::is_paired(problem_) && offset >= 0 && offset < slice_.count;
  }

  LOSSRT_DEVICE void leave(const Record<V>& record) const {
    if (lane_index() == 0) exchange_.leave(problem_, block_index(), record);
  }

  LOSSRT_DEVICE void record_slice() {
    if (!row_.kept) {
      if (warp_index() == 0) leave({});
      return;
    }
    slice_.start();
    if (thread_index() == 0) {
      scratch_.target_logit =
          holds_target() ? widen(problem_.logits.template row<T>(batch(), index())[local_target()])
                         : not_a_number<Real>();
    }
    slice_.template absorb<Direction::kForwards>(scratch_.merge, problem_);
    sync_block();
    if (!is_warp_on_duty()) return;
    leave(Record<V>::of(merge_warps(problem_, scratch_.merge), scratch_.target_logit,
                        exchange_.first_class));
  }

  // By one warp, so that the order depends on nothing but the number of parts.
  LOSSRT_DEVICE Record<V> merge_parts() const {
    Record<V> record;
    if (lane_index() < exchange_.part_count) record = exchange_.part<V>(position_, lane_index());
    LOSSRT_NO_UNROLL
    for (int part = lane_index() + kWarpSize; part < exchange_.part_count; part += kWarpSize) {
      record.merge(problem_, exchange_.part<V>(position_, part));
    }
    return merge_lanes(problem_, record, kWarpSize);
  }

  LOSSRT_DEVICE void finish() {
    // An empty shard has no gradient, and may have no pointer to one.
    const bool wants_gradient = problem_.gradient.data != nullptr && slice_.count != 0;
    const bool reads = wants_gradient && row_.kept;
    if (reads) slice_.start();
    const Real factor = reads ? gradient_factor<V>(problem_, scratch_.of_count) : 0;
    if (is_warp_on_duty()) {
      const auto scored = merge_parts().score(problem_, row_);
      if (lane_index() == 0 && reads) scratch_.gradient = scored.gradient(factor);
      if (lane_index() == 0 && rank_ == 0) {
        const Real loss = scored.write_outputs();
        if (problem_.loss.totals != nullptr) problem_.loss.totals[position_] = {loss, row_.share};
      }
    }
    if (!wants_gradient) return;

    T* const out = problem_.gradient.template row<T>(batch(), index());
    if (!row_.kept) {
      slice_.zero_gradient(out);
      return;
    }
    sync_block();
    const typename V::Gradient gradient = scratch_.gradient;
    slice_.template write_gradient<Direction::kForwards>(gradient, out);
    if (!holds_target()) return;
    sync_block();  // some other thread has just written the ordinary formula at the target
    if (thread_index() == 0) out[local_target()] = round_to<T>(gradient_at_target<V>(gradient));
  }

  const SplitParams<Params>& params_;
  const Params& problem_;
  const Exchange& exchange_;
  WideScratch<V>& scratch_;
  u32 position_;
  int rank_;
  Slice<V> slice_;
  typename V::Row row_;
};

template <SplittableLoss V>
LOSSRT_DEVICE void split(const SplitParams<typename V::Params>& params) {
  auto& scratch = *reinterpret_cast<WideScratch<V>*>(shared_pointer(shared_origin()));
  SplitBlock<V>(params, scratch).run();
}

}  // namespace lossrt::kernels::rows
