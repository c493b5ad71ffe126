// Where each launch of the split walk finds its records, and where it leaves them.
#include "plans/cross_entropy/split.h"

#include <algorithm>

#include "kernels/cross_entropy/split.h"

namespace lossrt::plans::cross_entropy {

using kernels::cross_entropy::Exchange;
using kernels::cross_entropy::Params;
using walks::Walk;

namespace {

// No sum depends on how a gradient is cut, so it gets slices that keep the last wave short.
int gradient_slices(const walks::Schedule& schedule, const Params& problem) {
  constexpr int64_t kSliceBytes = 64 << 10;
  const int64_t by_size = ceil_div(problem.classes * schedule.job().element_bytes, kSliceBytes);
  const int64_t most = walks::kMostBlocks / (problem.batches * problem.rows);
  return static_cast<int>(std::clamp<int64_t>(by_size, schedule.walk().slices, most));
}

}  // namespace

SplitLaunches::SplitLaunches(const Desc& desc, const Walk& walk, WorkspaceCarver& carver) {
  if (walk.has_records() && walk.slices > 1) {
    slice_records_ = carver.take(desc.batches * desc.rows * walk.slices, record_bytes(desc));
  }
}

void SplitLaunches::launch(const walks::Schedule& schedule, const Run& run, void* workspace,
                           Launcher& launcher, Role main) const {
  const Walk& walk = schedule.walk();
  const auto launch_blocks = [&](const Params& problem, Walk cut, const Exchange& exchange) {
    const auto [slicing, shape] =
        sliced_launch(schedule.job(), schedule.device(), cut, problem, false);
    const kernels::cross_entropy::SplitParams params{slicing, problem, exchange};
    launcher.launch(main, shape, &params);
  };
  const Walk one_warp{walk.kind, kernels::kWarpSize, 1, walk.async};
  void* const in_workspace = slice_records_.in<void>(workspace);
  const int32_t first_class = run.exchange.first_class;
  const Exchange to_slices{nullptr, 0, 0, 0, first_class, in_workspace, false};
  Exchange from_slices{in_workspace, walk.slices, 1, walk.slices, first_class, nullptr, false};

  if (walk.kind == Walk::kShard && run.step == 0) {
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

  schedule.launch_around(run, workspace, launcher, [&](const Params& problem) {
    if (walk.kind == Walk::kSplit) launch_blocks(problem, walk, to_slices);
    Walk cut = one_warp;
    if (schedule.job().has_gradient) {
      cut = {walk.kind, walk.lanes, gradient_slices(schedule, problem), walk.async};
    }
    launch_blocks(problem, cut, walk.kind == Walk::kSplit ? from_slices : run.exchange);
    return problem.batches * problem.rows;
  });
}

}  // namespace lossrt::plans::cross_entropy
