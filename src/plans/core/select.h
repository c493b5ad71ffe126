// Choosing among a family's kernels: a pure function of descriptor, device properties and
// preference.
#pragma once

#include <algorithm>

#include "error.h"
#include "plans/core/family.h"

namespace lossrt::plans {

// `F` is a family with its Implementations.
template <class F>
struct Candidate {
  Sku sku;
  Needs needs;
  typename F::Any implementation;
};

// Why choices were turned down, for the log and for the error if all are.
class Refusals {
 public:
  Refusals(const lossrt_preference& preference, bool log) : preference_(preference), log_(log) {}

  void add(const Sku& sku, std::string_view reason);
  void add_for_workspace(const Sku& sku, uint64_t bytes);
  // `is_known` tells whether the pinned name, if any, is a SKU for some descriptor and device.
  [[noreturn]] void fail_with_all(bool is_known) const;

 private:
  const lossrt_preference& preference_;
  bool log_;
  std::string first_;
  uint64_t least_workspace_ = UINT64_MAX;
};

template <Family F>
void check_descriptor(const typename F::Desc& desc) {
  F::check(desc);
  const typename F::Args args = F::default_args();
  Operands operands(&args);
  F::list_operands(desc, args, {}, operands);
}

// Offers `accept` each candidate that meets the preference, best first, until it returns false.
// Throws if there is none.
template <Family F, class Accept>
void for_each_candidate(const typename F::Desc& desc, const cuda::Properties& device,
                        const lossrt_preference& preference, bool log, Accept accept) {
  check_descriptor<F>(desc);
  Refusals refusals(preference, log);
  const std::optional<Sku> pinned = preference.sku ? Sku::parse(preference.sku) : std::nullopt;
  if (preference.sku != nullptr && !pinned) refusals.fail_with_all(false);
  const Request<typename F::Desc> request{desc, device, preference, pinned ? &*pinned : nullptr};

  bool wanted = true;
  bool any = false;
  F::any_of([&]<class I>(I*) {
    if ((I::kBackend == LOSSRT_BACKEND_HOST) != device.is_host()) return false;
    for (const auto& choice : I::ranked(request)) {
      Sku sku = I::sku(desc, choice);
      if (pinned && !sku.answers_to(*pinned)) continue;
      if (const char* reason = I::declines(request, choice)) {
        refusals.add(sku, reason);
        continue;
      }
      I implementation(request, choice);
      const Needs needs = implementation.needs();
      if (needs.workspace_bytes > preference.max_workspace_bytes) {
        refusals.add_for_workspace(sku, needs.workspace_bytes);
      } else if (wanted) {
        if (log) log_line(text("chose {}", sku.name()));
        any = true;
        wanted = accept(Candidate<F>{std::move(sku), needs, std::move(implementation)});
      } else {
        refusals.add(sku, "it is expected to be slower");
      }
      if (!wanted && !log) return true;
    }
    return false;
  });
  if (any) return;
  refusals.fail_with_all(pinned && F::any_of([&]<class I>(I*) { return I::has_sku(*pinned); }));
}

template <Family F>
std::vector<Candidate<F>> candidates(const typename F::Desc& desc, const cuda::Properties& device,
                                     const lossrt_preference& preference) {
  std::vector<Candidate<F>> found;
  for_each_candidate<F>(desc, device, preference, false, [&](Candidate<F> candidate) {
    found.push_back(std::move(candidate));
    return true;
  });
  return found;
}

template <Family F>
Candidate<F> best_candidate(const typename F::Desc& desc, const cuda::Properties& device,
                            const lossrt_preference& preference, bool log = false) {
  std::optional<Candidate<F>> best;
  for_each_candidate<F>(desc, device, preference, log, [&](Candidate<F> candidate) {
    best.emplace(std::move(candidate));
    return false;
  });
  return std::move(*best);
}

}  // namespace lossrt::plans
