// The implementation of a family on the host, where that is one loop with no workspace.
#pragma once

#include "plans/core/family.h"

namespace lossrt::plans {

template <class F>
concept HostFamily = Family<F> && requires(const typename F::Desc& desc, const typename F::Run& run,
                                           std::string_view name) {
  { F::name_of(desc) } -> std::same_as<std::string_view>;  // the loss, as a SKU begins
  { F::has_name(name) } -> std::same_as<bool>;
  { F::kHostVariant } -> std::convertible_to<std::string_view>;
  { F::guarantee(desc) } -> std::same_as<lossrt_guarantee>;
  F::run_on_host(desc, run);
};

// A family whose classes can be sharded says what its shards exchange.
template <Family F>
Needs exchanges_of(const typename F::Desc& desc) {
  if constexpr (requires { F::exchanges(desc); }) return F::exchanges(desc);
  return {};
}

template <HostFamily F>
class HostLoop {
 public:
  using Desc = typename F::Desc;
  struct Choice {};
  static constexpr lossrt_backend kBackend = LOSSRT_BACKEND_HOST;
  static constexpr int kVersion = 1;

  static std::vector<Choice> ranked(const Request<Desc>& /*request*/) { return {Choice{}}; }
  static const char* declines(const Request<Desc>& /*request*/, Choice /*choice*/) {
    return nullptr;
  }
  static Sku sku(const Desc& desc, Choice /*choice*/) {
    return {F::name_of(desc), pass_of(desc), desc.dtype, F::kHostVariant, "host", kVersion};
  }
  static bool has_sku(const Sku& sku) {
    return F::has_name(sku.loss) && sku.variant == F::kHostVariant && sku.walk == "host" &&
           sku.version <= kVersion;
  }

  HostLoop(const Request<Desc>& request, Choice /*choice*/) : desc_(request.desc) {}

  Needs needs() const { return exchanges_of<F>(desc_); }
  lossrt_guarantee guarantee() const {
    lossrt_guarantee guarantee = F::guarantee(desc_);
    guarantee.batch_invariant = 1;
    return guarantee;
  }
  void run(const typename F::Run& run, void* /*workspace*/) const { F::run_on_host(desc_, run); }

 private:
  Desc desc_;
};

}  // namespace lossrt::plans
