// A walk's workspace, and the launches that come before and after it.
#pragma once

#include "kernels/rows/divisor.h"
#include "plans/core/support.h"
#include "plans/rows/run.h"
#include "plans/rows/shape.h"

namespace lossrt::plans::rows {

// Whether a workspace of this size has room for all that is only for speed.
bool is_ample(const RowShape& shape, uint64_t workspace_bytes);

class AroundWalk {
 public:
  // The workspace serves every run of the shape, whatever its extents and strides. A minimal one
  // leaves out what is only for speed, and changes no bits.
  AroundWalk(const RowShape& of_rows, const cuda::Properties& on, const Walk& chosen,
             bool minimal_workspace);

  void load(const Loader& loader, int32_t dtype);

  // `launch_walk(params)` returns the number of totals that it leaves.
  template <class Params, class LaunchWalk>
  void launch(const Run<Params>& run, void* workspace, Queue& queue, LaunchWalk launch_walk) const {
    Params params = run.params;
    params.loss.totals = summation_.totals(workspace);
    zeroing_.launch(queue, run.padding, device);
    int64_t totals = 0;
    if (params.batches != 0) {
      if (shape.counts_first) launch_count(params, params.divisor_rule(), workspace, queue);
      totals = launch_walk(params);
    }
    if (shape.has_scalar_loss) summation_.launch(queue, workspace, totals, run.output);
  }

  RowShape shape;
  cuda::Properties device;
  Walk walk;
  WorkspaceSlot slice_records;
  uint64_t workspace_bytes = 0;

 private:
  void launch_count(kernels::rows::Problem& problem, const kernels::rows::DivisorRule& rule,
                    void* workspace, Queue& queue) const;

  WorkspaceSlot counted_;
  WorkspaceSlot compacted_;
  Kernel<kernels::rows::CountParams> count_;
  Summation summation_;
  Zeroing zeroing_;
};

}  // namespace lossrt::plans::rows
