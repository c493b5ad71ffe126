// One walk of one loss over rows on a GPU: its kernels, and all the launches of a run.
#pragma once

#include <algorithm>

#include "kernels/rows/split.h"
#include "plans/rows/around.h"
#include "plans/rows/geometry.h"

namespace lossrt::plans::rows {

// No sum depends on how a gradient is cut, so it gets slices of its own.
inline int gradient_slices(const AroundWalk& around, const kernels::rows::Problem& problem) {
  const int64_t by_size = ceil_div(problem.classes * around.shape.element_bytes,
                                   tuning_for(around.device).split.gradient_slice_bytes);
  const int64_t most = kMostBlocks / (problem.batches * problem.rows);
  return static_cast<int>(std::clamp<int64_t>(by_size, around.walk.slices, most));
}

// For a few very long rows, and for the two steps of a shard.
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

// Returns the number of totals.
template <class Params>
int64_t launch_strided(const AroundWalk& around,
                       const Kernel<kernels::rows::StridedParams<Params>>& kernel,
                       const Params& problem, void* workspace, Queue& queue) {
  using kernels::rows::StridedStep;
  const auto launch = [&](StridedStep step, const Params& of) -> int64_t {
    const auto [geometry, shape] = strided_launch(around.shape, around.device, around.walk, of,
                                                  step, around.slice_records.in<void>(workspace));
    queue.launch(kernel, shape, {geometry, of});
    return shape.blocks;
  };
  if (!around.walk.splits) return launch(StridedStep::kAll, problem);
  Params forward = problem;
  forward.gradient.data = nullptr;
  launch(StridedStep::kRecord, forward);
  const int64_t totals = launch(StridedStep::kScore, forward);
  if (around.shape.has_gradient) launch(StridedStep::kGradient, problem);
  return totals;
}

template <class Params>
class Launches {
 public:
  Launches(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
           bool minimal_workspace)
      : around_(shape, device, walk, minimal_workspace) {}

  const AroundWalk& around() const { return around_; }

  // A loss with index targets has the kernel `skipped` in the module of its wide walk.
  void load(const Loader& loader, KernelName name, int32_t dtype) {
    around_.load(loader, dtype);
    loader.load(precompiled_.of(around_.walk), name, dtype);
    specialised_ = precompiled_;
    if (may_zero_later(around_.shape, around_.walk)) {
      loader.load(skipped_, {name.module, "skipped"}, dtype);
    }
  }

  // Definitions fix the class count, unless it is a shard's.
  void specialise(Loader& loader, const Specialisation& specialisation) {
    loader.specialise(specialised_.of(around_.walk), specialisation);
    fixes_classes_ = !specialisation.definitions.empty() && !around_.shape.is_sharded;
  }

  void run(const Run<Params>& run, void* workspace, Queue& queue) const {
    const RowShape& shape = around_.shape;
    const Walk& walk = around_.walk;
    const bool as_compiled = !fixes_classes_ || run.params.classes == shape.classes;
    const Kernels& main = as_compiled ? specialised_ : precompiled_;
    if (walk.has_split_kernel()) {
      launch_split(around_, main.split, run, workspace, queue);
      return;
    }
    around_.launch(run, workspace, queue, [&](const Params& problem) -> int64_t {
      if (walk.kind == Walk::kNarrow) {
        const auto narrow = narrow_launch(shape, around_.device, walk, problem, run.params.targets);
        queue.launch(main.narrow, narrow.shape, {narrow.geometry, problem});
        return narrow.shape.blocks;
      }
      if (walk.kind == Walk::kStrided) {
        return launch_strided(around_, main.strided, problem, workspace, queue);
      }
      const int64_t rows = problem.batches * problem.rows;
      const auto wide = wide_launch(shape, around_.device, walk, problem);
      queue.launch(main.wide, wide.shape, {wide.geometry, problem});
      if (wide.geometry.zeroes_later) {
        queue.launch(skipped_, skipped_rows_shape(rows, around_.device), problem);
      }
      return rows;
    });
  }

 private:
  // Only the walk's own is loaded.
  struct Kernels {
    Kernel<kernels::rows::SpanParams<Params>> narrow;
    Kernel<kernels::rows::WideParams<Params>> wide;
    Kernel<kernels::rows::StridedParams<Params>> strided;
    Kernel<kernels::rows::SplitParams<Params>> split;

    LoadedKernel& of(const Walk& walk) {
      if (walk.kind == Walk::kNarrow) return narrow;
      if (walk.kind == Walk::kWide) return wide;
      if (walk.kind == Walk::kStrided) return strided;
      return split;
    }
  };

  AroundWalk around_;
  Kernels precompiled_;
  Kernels specialised_;
  bool fixes_classes_ = false;
  Kernel<Params> skipped_;
};

}  // namespace lossrt::plans::rows
