// One kernel choice for one cross entropy, in the form that choose.h and plan.h ask for.
#pragma once

#include "host/cross_entropy.h"
#include "host/in_place.h"
#include "plans/cross_entropy/choices.h"
#include "plans/cross_entropy/split.h"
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
    return ranked_choices(desc, device, preference);
  }

  static const char* declines(const Desc& desc, const cuda::Properties& device,
                              const lossrt_preference& preference, const Choice& choice) {
    return decline_reason(job_of(desc), device, choice.walk, preference.batch_invariant != 0);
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
        schedule_(job_of(desc), device, choice.walk, choice.thrifty, carver_),
        split_(desc, choice.walk, carver_) {}

  const Desc& desc() const { return desc_; }
  static int32_t loss() { return LOSSRT_LOSS_CROSS_ENTROPY; }
  int32_t pass() const { return desc_.pass; }
  std::string sku() const { return sku_name(desc_, choice_); }
  uint64_t workspace_bytes() const { return carver_.bytes(); }
  int cluster_blocks() const { return choice_.walk.cluster_blocks(); }
  int64_t exchanges() const { return desc_.shards != 0 ? 1 : 0; }
  uint64_t exchange_bytes() const { return cross_entropy::exchange_bytes(desc_); }

  lossrt_guarantee guarantee() const {
    const bool f64 = desc_.dtype == LOSSRT_DTYPE_F64;
    const auto classes =
        static_cast<double>(desc_.shards != 0 ? desc_.total_classes : desc_.classes);
    lossrt_guarantee guarantee = base_guarantee(desc_.dtype);
    guarantee.batch_invariant =
        is_batch_invariant(schedule_.job(), schedule_.device(), choice_.walk) ? 1 : 0;
    // The exponents' constant, log2(e) times the scale, is then rounded less luckily.
    if (!f64 && desc_.logit_scale != 1) guarantee.loss_relative = 2.4e-5;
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
    return schedule_.kernels({Role::kMain, family_of(choice_.walk), choice_.variant.name});
  }

  Specialisation specialisation() const {
    return {text("#define LOSSRT_SPECIALISED_FEATURES {}U\n#define LOSSRT_SPECIALISED_CLASSES {}\n",
                 features_of(desc_), desc_.shards == 0 ? desc_.classes : 0),
            "general"};
  }

  Run bind(const Args& args, Buffers* buffers) const {
    return cross_entropy::bind(desc_, args, buffers);
  }

  void launch(const Run& run, void* workspace, Launcher& launcher) const {
    const bool as_compiled = desc_.shards != 0 || run.params.classes == desc_.classes;
    const Role main = as_compiled ? Role::kSpecialised : Role::kMain;
    if (choice_.walk.has_records()) {
      split_.launch(schedule_, run, workspace, launcher, main);
    } else {
      schedule_.launch(run, workspace, launcher, main);
    }
  }

  void run_on_host(const Run& run) const {
    const auto dtype = static_cast<kernels::Dtype>(desc_.dtype);
    if (desc_.shards != 0 && run.step == 0) {
      host::record_shard(dtype, run.params, run.exchange);
      return;
    }
    host::zero_region(dtype, run.padding);
    const kernels::Total total = host::cross_entropy(dtype, run.params, run.exchange);
    if (has_scalar_loss(desc_)) run.output.write(total);
  }

 private:
  Desc desc_;
  Choice choice_;
  WorkspaceCarver carver_;
  walks::Schedule schedule_;
  SplitLaunches split_;
};

}  // namespace lossrt::plans::cross_entropy
