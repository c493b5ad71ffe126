// One kernel choice for one cross entropy, in the form that choose.h and plan.h ask for.
#pragma once

#include "host/cross_entropy.h"
#include "host/in_place.h"
#include "plans/cross_entropy/schedule.h"
#include "plans/guarantee.h"
#include "plans/reduction.h"

namespace lossrt::plans::cross_entropy {

class Selection {
 public:
  using Desc = cross_entropy::Desc;
  using Args = cross_entropy::Args;

  static Desc default_desc() { return cross_entropy::default_desc(); }
  static Args planned_args() { return default_args(); }

  static std::vector<Choice> ranked(const Desc& desc, const cuda::Properties& device,
                                    const lossrt_preference& preference) {
    check(desc);
    return ranked_choices(desc, device, preference.batch_invariant != 0);
  }

  static const char* declines(const Desc& desc, const cuda::Properties& device,
                              const lossrt_preference& preference, const Choice& choice) {
    if (const char* reason = decline_reason(desc, device, choice.walk)) return reason;
    return preference.batch_invariant && !is_batch_invariant(desc, device, choice.walk)
               ? "batch_invariant needs another order of summation"
               : nullptr;
  }

  static std::string name(const Desc& desc, const Choice& choice) { return sku_name(desc, choice); }
  static bool is_sku(std::string_view name) { return cross_entropy::is_sku(name); }

  // What would make a second run with these arguments differ from the first, or null.
  static const char* unrepeatable(const Args& args) {
    if (args.gradient != nullptr && args.gradient == args.logits) return "a gradient in place";
    if (args.accumulate_loss) return "accumulate_loss";
    return args.invalid_count != nullptr ? "invalid_count" : nullptr;
  }

  Selection(const Desc& desc, const cuda::Properties& device, const Choice& choice)
      : desc_(desc),
        choice_(choice),
        batch_invariant_(is_batch_invariant(desc, device, choice.walk)),
        schedule_(desc, device, choice) {}

  const Desc& desc() const { return desc_; }
  static int32_t loss() { return LOSSRT_LOSS_CROSS_ENTROPY; }
  int32_t pass() const { return desc_.pass; }
  std::string sku() const { return sku_name(desc_, choice_); }
  uint64_t workspace_bytes() const { return schedule_.workspace_bytes(); }

  lossrt_guarantee guarantee() const {
    const bool f64 = desc_.dtype == LOSSRT_DTYPE_F64;
    const auto classes = static_cast<double>(desc_.classes);
    lossrt_guarantee guarantee = base_guarantee(desc_.dtype);
    guarantee.batch_invariant = batch_invariant_ ? 1 : 0;
    // Each class's term may underflow, and a capped logit is good to a few ulp of the cap.
    guarantee.loss_absolute =
        (classes * guarantee.loss_absolute) + (desc_.softcap * (f64 ? 0x1p-48 : 0x1p-19));
    guarantee.gradient_underflow *= classes;
    guarantee.statistic_absolute = f64 ? 1e-12 : 1e-6;
    guarantee.gradient_of_largest = f64 ? 1e-13 : 5e-6;
    guarantee.gradient_cancellation = f64 ? 1e-12 : 2e-6;
    return guarantee;
  }

  // The main kernel comes first.
  std::vector<KernelName> kernels() const {
    std::string_view family = "wide";
    if (choice_.walk.kind == Walk::kNarrow) family = choice_.walk.lanes == 1 ? "solo" : "narrow";
    if (choice_.walk.kind == Walk::kStrided) family = "strided";
    return {{Role::kMain, family, choice_.variant.name},
            kCountKernel,
            kSkippedKernel,
            kFinishKernel,
            kZeroKernel};
  }

  Specialisation specialisation() const {
    return {text("#define LOSSRT_SPECIALISED_FEATURES {}U\n#define LOSSRT_SPECIALISED_CLASSES {}\n",
                 features_of(desc_), desc_.classes),
            "general"};
  }

  Run bind(const Args& args, Buffers* buffers) const {
    return cross_entropy::bind(desc_, args, buffers);
  }

  void launch(const Run& run, void* workspace, Launcher& launcher) const {
    schedule_.launch(desc_, run, workspace, launcher);
  }

  void run_on_host(const Run& run) const {
    const auto dtype = static_cast<kernels::Dtype>(desc_.dtype);
    host::zero_region(dtype, run.padding);
    const kernels::Total total = host::cross_entropy(dtype, run.params);
    if (has_scalar_loss(desc_)) run.output.write(total);
  }

 private:
  Desc desc_;
  Choice choice_;
  bool batch_invariant_;
  Schedule schedule_;
};

}  // namespace lossrt::plans::cross_entropy
