// A linear cross entropy's guarantee, and the start of its runs.
#include "plans/linear_cross_entropy/plan.h"

#include "plans/cross_entropy/operands.h"
#include "plans/guarantee.h"

namespace lossrt::plans {
namespace {

using namespace linear_cross_entropy;
using LinearPlan = PlanOf<linear_cross_entropy::Selection>;

double unit_roundoff(int32_t dtype) {
  return std::array{0x1p-11, 0x1p-8, 0x1p-24, 0x1p-53}.at(dtype - LOSSRT_DTYPE_F16);
}

// docs/linear.md derives it.
lossrt_guarantee guarantee_of(const Desc& desc, const Tiling& tiling, lossrt_guarantee guarantee) {
  const double unit = unit_roundoff(real_dtype(desc.dtype));
  // In any order, and also if each addition truncates, as a tensor core's does.
  const auto of_sum = [&](int64_t terms) { return 2 * unit * static_cast<double>(terms + 2); };
  guarantee.accumulator_dtype = real_dtype(desc.dtype);
  guarantee.batch_invariant = 0;
  // cuBLASLt does not promise to add the bias before it rounds.
  const int roundings = 1 + desc.has_bias;
  guarantee.logit_relative =
      of_sum(desc.features) + (roundings * unit_roundoff(logits_dtype(desc)));
  guarantee.product_relative = of_sum(std::max(desc.rows, desc.classes));

  const double of_merges = 8 * unit * static_cast<double>(tiling.classes.count() - 1);
  guarantee.loss_relative += of_merges;
  guarantee.statistic_absolute += of_merges;
  guarantee.gradient_relative += of_merges;
  guarantee.gradient_cancellation += of_merges;
  if (logits_dtype(desc) != desc.dtype) {
    guarantee.gradient_relative += unit_roundoff(desc.dtype);
    guarantee.gradient_absolute = base_guarantee(desc.dtype).gradient_absolute;
  }
  return guarantee;
}

}  // namespace

LinearPlan::PlanOf(const Device& device, const Selection& selection, Scorers scorers)
    : Plan(device, info_of(selection),
           guarantee_of(selection.desc(), selection.tiling(), scorers.main->guarantee())),
      selection_(selection),
      scorers_(std::move(scorers)) {
  if (!on_host()) {
    cublaslt_.emplace(*device);
    load(GpuEngine::kernels(), scorers_.main->cluster_blocks());
  }
  set_fingerprint(Hash().add_bytes_of(desc()));
}

void LinearPlan::run(const Args& args, void* workspace, size_t workspace_bytes,
                     lossrt_stream stream) const {
  Buffers buffers;
  const Run bound = linear_cross_entropy::bind(desc(), args, &buffers);
  cross_entropy::add_shard_buffers(buffers, desc(), args, info().exchanges, info().exchange_bytes);
  add_workspace(buffers, workspace, workspace_bytes);
  buffers.check_overlaps();
  issue(bound, aligned_for_products(workspace), {stream});
}

void LinearPlan::issue(const Run& run, void* workspace, const Outlet& outlet) const {
  const auto run_on = [&](Engine&& engine) {
    Schedule(desc(), selection_.tiling(), scorers_, run, workspace, engine, outlet).run();
  };
  if (on_host()) {
    run_on(HostEngine(desc()));
  } else {
    OutletLauncher launcher(*this, outlet);
    run_on(GpuEngine(selection_.tiling(), workspace, launcher, *cublaslt_, outlet));
  }
}

void LinearPlan::describe(int64_t step, std::string& description) const {
  Args args = default_args();
  args.step = step;
  issue(linear_cross_entropy::bind(desc(), args, nullptr), nullptr, {nullptr, &description});
}

}  // namespace lossrt::plans
