// The launches of the split walk: for a few very long rows, and for the two steps of a shard.
#pragma once

#include <algorithm>

#include "kernels/rows/split.h"
#include "plans/rows/around.h"
#include "plans/rows/wide.h"
#include "plans/tuning/tuning.h"

namespace lossrt::plans::rows {

// No sum depends on how a gradient is cut, so it gets slices of its own.
inline int gradient_slices(const AroundWalk& around, const kernels::rows::Problem& problem) {
  const int64_t by_size = ceil_div(problem.classes * around.shape.element_bytes,
                                   tuning_for(around.device).split.gradient_slice_bytes);
  const int64_t most = kMostBlocks / (problem.batches * problem.rows);
  return static_cast<int>(std::clamp<int64_t>(by_size, around.walk.slices, most));
}

template <class Params>
void launch_split(const AroundWalk& around,
                  const Kernel<kernels::rows::SplitParams<Params>>& kernel, const Run<Params>& run,
                  void* workspace, Queue& queue) {
  using kernels::rows::Exchange;
  const Walk& walk = around.walk;
  const auto launch_blocks = [&](const Params& problem, Walk cut, const Exchange& exchange) {
    const auto [slicing, launch] = sliced_launch(around.shape, around.device, cut, problem, false);
    queue.launch(kernel, launch, {slicing, problem, exchange});
  };
  const Walk one_warp{walk.kind, kernels::kWarpSize, 1, walk.async};
  void* const in_workspace = around.slice_records.in<void>(workspace);
  const int32_t first_class = run.exchange.first_class;
  const Exchange to_slices{nullptr, 0, 0, 0, first_class, in_workspace, false};
  Exchange from_slices{in_workspace, walk.slices, 1, walk.slices, first_class, nullptr, false};

  if (run.leaves_records) {
    if (run.params.batches == 0) return;
    if (walk.slices == 1) {
      launch_blocks(run.params, walk, run.exchange);
      return;
    }
    launch_blocks(run.params, walk, to_slices);
    from_slices.records = run.exchange.records;
    from_slices.accumulate = run.exchange.accumulate;
    launch_blocks(run.params, one_warp, from_slices);
    return;
  }

  around.launch(run, workspace, queue, [&](const Params& problem) {
    if (walk.kind == Walk::kSplit) launch_blocks(problem, walk, to_slices);
    Walk cut = one_warp;
    if (around.shape.has_gradient) {
      cut = {walk.kind, walk.lanes, gradient_slices(around, problem), walk.async};
    }
    launch_blocks(problem, cut, walk.kind == Walk::kSplit ? from_slices : run.exchange);
    return problem.batches * problem.rows;
  });
}

}  // namespace lossrt::plans::rows
