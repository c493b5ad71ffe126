// Picks among a descriptor's candidates by timing them.
#pragma once

#include <algorithm>
#include <limits>

#include "cuda/stopwatch.h"
#include "plans/plan.h"

namespace lossrt::plans {

template <class Selection>
const char* tune(const Device& device, const typename Selection::Desc& desc,
                 const lossrt_preference& preference, const typename Selection::Args& args,
                 lossrt_stream stream) {
  // Within the noise, the earlier candidate stays, so that the answer is steady.
  constexpr double kClearWin = 0.99;
  // A first call, which includes launch costs, gets this much slack against the best so far.
  constexpr double kHopelessFactor = 3;
  constexpr double kHopelessMicroseconds = 100;

  std::vector<Selection> selections = candidates<Selection>(device, desc, preference);
  if constexpr (requires { desc.shards; }) {
    if (desc.shards != 0) {
      fail(LOSSRT_STATUS_INCONSISTENT, "shards is {}; ranks that tuned could choose differently",
           desc.shards);
    }
  }
  if (const char* field = selections.front().unrepeatable(args)) {
    fail(LOSSRT_STATUS_INCONSISTENT, "tuning repeats the run, so it cannot take {}", field);
  }
  if (!device) {
    const PlanOf<Selection> plan(device, std::move(selections.front()), false);
    std::vector<std::byte> workspace(plan.info().workspace_bytes);
    plan.run(args, workspace.data(), workspace.size(), stream);
    return plan.info().sku;
  }

  uint64_t workspace_bytes = 0;
  for (const Selection& selection : selections) {
    workspace_bytes = std::max(workspace_bytes, selection.workspace_bytes());
  }
  const cuda::ScopedContext current(device->context_for(static_cast<CUstream>(stream), 1));
  const cuda::Owned<void*> workspace = cuda::allocate(workspace_bytes);
  const cuda::Stopwatch stopwatch(static_cast<CUstream>(stream));

  const char* best = nullptr;
  double best_time = std::numeric_limits<double>::infinity();
  for (Selection& selection : selections) {
    const PlanOf<Selection> plan(device, std::move(selection), preference.allow_compile != 0);
    const double time =
        stopwatch.time([&](CUstream own) { plan.run(args, workspace.get(), workspace_bytes, own); },
                       (kHopelessFactor * best_time) + kHopelessMicroseconds);
    if (logging()) log_line(text("  timed {}: {:.1f} us", plan.info().sku, time));
    if (time < kClearWin * best_time) {
      best = plan.info().sku;
      best_time = time;
    }
  }
  return best;
}

}  // namespace lossrt::plans
