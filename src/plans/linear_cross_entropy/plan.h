// A linear cross entropy's plan, which holds cuBLASLt and other plans beside its own kernels.
#pragma once

#include "plans/linear_cross_entropy/schedule.h"
#include "plans/linear_cross_entropy/selection.h"

namespace lossrt::plans {

template <>
class PlanOf<linear_cross_entropy::Selection> final : public Plan {
 public:
  using Selection = linear_cross_entropy::Selection;
  using Desc = Selection::Desc;
  using Args = Selection::Args;

  // Nothing is compiled: the products take the time.
  PlanOf(const Device& device, const Selection& selection, bool /*allow_compile*/)
      : PlanOf(device, selection, Scorers(device, selection.desc(), selection.tiling())) {}

  const Desc& desc() const { return selection_.desc(); }

  // Every check comes before the first write or launch.
  void run(const Args& args, void* workspace, size_t workspace_bytes, lossrt_stream stream) const;

 private:
  using Scorers = linear_cross_entropy::Scorers;

  PlanOf(const Device& device, const Selection& selection, Scorers scorers);

  void issue(const linear_cross_entropy::Run& run, void* workspace, const Outlet& outlet) const;
  void describe(int64_t step, std::string& description) const override;

  Selection selection_;
  Scorers scorers_;
  std::optional<cuda::CublasLt> cublaslt_;
};

}  // namespace lossrt::plans
