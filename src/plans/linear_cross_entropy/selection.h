// One choice of chunks for one linear cross entropy, in the form that choose.h asks for.
#pragma once

#include "plans/linear_cross_entropy/choices.h"

namespace lossrt::plans::linear_cross_entropy {

class Selection {
 public:
  using Desc = linear_cross_entropy::Desc;
  using Args = linear_cross_entropy::Args;

  static Desc default_desc() { return linear_cross_entropy::default_desc(); }
  static Args planned_args() { return default_args(); }

  // There are too many sizes to list, so a pinned name is parsed.
  static std::vector<Choice> ranked(const Desc& desc, const cuda::Properties& device,
                                    const lossrt_preference& preference) {
    check(desc);
    if (preference.batch_invariant) {
      fail(LOSSRT_STATUS_PREFERENCE_UNMET,
           "batch_invariant is 1; the order of a matrix product's sums depends on its rows");
    }
    if (preference.sku == nullptr) {
      return ranked_choices(desc, device.is_host(), preference.max_workspace_bytes);
    }
    const std::optional<Choice> pinned = parse_sku(preference.sku);
    return pinned ? std::vector{*pinned} : std::vector<Choice>{};
  }

  static const char* declines(const Desc& desc, const cuda::Properties& /*device*/,
                              const lossrt_preference& /*preference*/, const Choice& choice) {
    return decline_reason(desc, choice);
  }

  static std::string name(const Desc& desc, const Choice& choice) { return sku_name(desc, choice); }
  static bool is_sku(std::string_view name) { return parse_sku(name).has_value(); }

  // What would make a second run differ from the first, or null.
  const char* unrepeatable(const Args& args) const {
    for (const int32_t kind :
         {desc_.hidden_gradient_kind, desc_.weight_gradient_kind, desc_.bias_gradient_kind}) {
      if (kind == LOSSRT_GRADIENT_ACCUMULATED) return "an accumulated gradient";
    }
    if (args.accumulate_loss) return "accumulate_loss";
    return args.invalid_count != nullptr ? "invalid_count" : nullptr;
  }

  Selection(const Desc& desc, const cuda::Properties& device, const Choice& choice)
      : desc_(desc), choice_(choice), tiling_(desc, device.is_host(), choice) {}

  const Desc& desc() const { return desc_; }
  const Tiling& tiling() const { return tiling_; }
  static int32_t loss() { return LOSSRT_LOSS_LINEAR_CROSS_ENTROPY; }
  int32_t pass() const { return desc_.pass; }
  std::string sku() const { return sku_name(desc_, choice_); }
  uint64_t workspace_bytes() const { return tiling_.workspace_bytes; }
  int64_t exchanges() const { return desc_.shards != 0 ? tiling_.rows.count() : 0; }
  uint64_t exchange_bytes() const { return desc_.shards != 0 ? tiling_.exchange_bytes : 0; }

 private:
  Desc desc_;
  Choice choice_;
  Tiling tiling_;
};

}  // namespace lossrt::plans::linear_cross_entropy
