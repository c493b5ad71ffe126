// A walk's workspace, and its launches with those that come before and after.
#pragma once

#include <bit>

#include "kernels/walks/strided.h"
#include "plans/walks/narrow.h"
#include "plans/walks/wide.h"

namespace lossrt::plans::walks {

// One run, for either back end.
template <class Params>
struct Run {
  Params params;
  kernels::ScalarOutput output;  // if the loss is a scalar
  kernels::Region padding;       // empty unless it is to be zeroed
};

class Schedule {
 public:
  // The workspace serves every run of the job, whatever its extents and strides. A `thrifty` one
  // leaves out what is only for speed, and changes no bits.
  Schedule(const Job& job, const cuda::Properties& device, const Walk& walk, bool thrifty,
           WorkspaceCarver& carver);

  // Whether a workspace of this size has room for all that is only for speed.
  static bool is_ample(const Job& job, uint64_t workspace_bytes);

  // Beside the walk's own.
  std::vector<KernelName> kernels(const KernelName& main) const;

  // `launch_walk(params)` returns the number of totals that it leaves.
  template <class Params, class LaunchWalk>
  void launch_around(const Run<Params>& run, void* workspace, Launcher& launcher,
                     LaunchWalk launch_walk) const {
    Params params = run.params;
    params.loss.totals = summation_.totals(workspace);
    launch_zero(launcher, run.padding, device_);
    int64_t totals = 0;
    if (params.batches != 0) {
      if (job_.counts_first) launch_count(params, params.tally(), workspace, launcher);
      if constexpr (requires { params.ignore_index; }) {
        if (params.targets_compacted) params.ignore_index = kernels::walks::kCompactIgnored;
      }
      totals = launch_walk(params);
    }
    if (job_.has_scalar_loss) summation_.launch(launcher, workspace, totals, run.output);
  }

  // The whole run, for a walk without records.
  template <class Params>
  void launch(const Run<Params>& run, void* workspace, Launcher& launcher, Role main) const {
    launch_around(run, workspace, launcher, [&](const Params& problem) -> int64_t {
      if (walk_.kind == Walk::kNarrow) {
        const auto narrow = narrow_launch(job_, device_, walk_, problem, run.params.targets);
        const kernels::walks::SpanParams<Params> params{narrow.geometry, problem};
        launcher.launch(main, narrow.shape, &params);
        return narrow.shape.blocks;
      }
      if (walk_.kind == Walk::kStrided) {
        const kernels::walks::StridedParams<Params> params{problem,
                                                           std::countr_zero<unsigned>(walk_.lanes)};
        const cuda::LaunchShape shape = strided_shape(problem);
        launcher.launch(main, shape, &params);
        return shape.blocks;
      }
      const int64_t rows = problem.batches * problem.rows;
      const auto wide = wide_launch(job_, device_, walk_, problem);
      const kernels::walks::WideParams<Params> params{wide.geometry, problem};
      launcher.launch(main, wide.shape, &params);
      if (params.zeroes_later) {
        launcher.launch(Role::kSkipped, skipped_rows_shape(rows, device_), &problem);
      }
      return rows;
    });
  }

  const Job& job() const { return job_; }
  const cuda::Properties& device() const { return device_; }
  const Walk& walk() const { return walk_; }

 private:
  void launch_count(kernels::walks::Problem& problem, const kernels::walks::Tally& tally,
                    void* workspace, Launcher& launcher) const;
  cuda::LaunchShape strided_shape(const kernels::walks::Problem& problem) const;

  Job job_;
  cuda::Properties device_;
  Walk walk_;
  Extent counted_;
  Extent compacted_;
  Summation summation_;
};

}  // namespace lossrt::plans::walks
