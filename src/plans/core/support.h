// The small launches that losses share: adding up their blocks' totals, and zeroing padding.
#pragma once

#include "kernels/elementwise/in_place.h"
#include "kernels/finish.h"
#include "plans/core/kernel.h"
#include "plans/core/workspace.h"

namespace lossrt::plans {

// The blocks' totals in the workspace, and the one or two launches that add them up.
class Summation {
 public:
  Summation() = default;
  Summation(WorkspaceCarver& carver, int64_t most_totals, const cuda::Properties& device);

  void load(const Loader& loader, int32_t dtype) {
    loader.load(kernel_, {"support", "finish"}, dtype);
  }

  kernels::Total* totals(void* workspace) const { return totals_.in<kernels::Total>(workspace); }
  void launch(Queue& queue, void* workspace, int64_t totals,
              const kernels::ScalarOutput& output) const;

 private:
  int64_t first_level_blocks(int64_t totals) const;

  int64_t most_for_one_block_ = 0;
  WorkspaceSlot totals_;
  WorkspaceSlot second_level_;
  Kernel<kernels::FinishParams> kernel_;
};

cuda::LaunchShape region_shape(const kernels::Region& region, const cuda::Properties& device);

class Zeroing {
 public:
  void load(const Loader& loader, int32_t dtype) {
    loader.load(kernel_, {"support", "zero"}, dtype);
  }

  void launch(Queue& queue, const kernels::Region& region, const cuda::Properties& device) const {
    if (region.pieces() != 0) queue.launch(kernel_, region_shape(region, device), region);
  }

 private:
  Kernel<kernels::Region> kernel_;
};

}  // namespace lossrt::plans
