// Choosing among a loss's kernels: a pure function of problem, device properties and preference.
//
// A loss provides a `Selection`, which is one kernel choice for one descriptor:
//   static ranked(desc, device, preference)  every Choice, the best first; checks the descriptor
//   static declines(desc, device, preference, choice)  why it cannot serve, or null
//   static name(desc, choice), static is_sku(name)
//   Selection(desc, device, choice), and the members that plan.h uses
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cuda/properties.h"
#include "error.h"

namespace lossrt::plans {

// Offers `accept` each selection that meets the preference, best first, until it returns false.
// Throws if there is none.
template <class Selection, class Accept>
void for_each_candidate(const typename Selection::Desc& desc, const cuda::Properties& device,
                        const lossrt_preference& preference, bool log, Accept accept) {
  bool wanted = true;
  bool any = false;
  std::string first_refusal;
  uint64_t least_workspace = UINT64_MAX;
  for (const auto& choice : Selection::ranked(desc, device, preference)) {
    const auto name = [&] { return Selection::name(desc, choice); };
    const auto decline = [&](const std::string& reason) {
      if (log) log_line(text("  declined {}: {}", name(), reason));
      if (first_refusal.empty()) first_refusal = text("{} declines: {}", name(), reason);
    };
    if (preference.sku != nullptr && name() != preference.sku) continue;
    if (const char* reason = Selection::declines(desc, device, preference, choice)) {
      decline(reason);
      continue;
    }
    Selection selection(desc, device, choice);
    if (selection.workspace_bytes() > preference.max_workspace_bytes) {
      least_workspace = std::min(least_workspace, selection.workspace_bytes());
      decline(text("it needs {} bytes of workspace", selection.workspace_bytes()));
    } else if (wanted) {
      if (log) log_line(text("chose {}", name()));
      any = true;
      wanted = accept(std::move(selection));
    } else {
      decline("it is expected to be slower");
    }
    if (!wanted && !log) return;
  }
  if (any) return;

  if (least_workspace != UINT64_MAX) {
    fail(LOSSRT_STATUS_PREFERENCE_UNMET, "max_workspace_bytes is {}; this needs at least {}",
         preference.max_workspace_bytes, least_workspace);
  }
  if (preference.sku == nullptr) {
    fail(LOSSRT_STATUS_SIZE_OVERFLOW, "no kernel takes this many rows; {}", first_refusal);
  }
  if (!first_refusal.empty()) fail(LOSSRT_STATUS_PREFERENCE_UNMET, "sku {}", first_refusal);
  if (Selection::is_sku(preference.sku)) {
    fail(LOSSRT_STATUS_PREFERENCE_UNMET,
         "sku {} is for another pass, dtype, set of options or back end", preference.sku);
  }
  fail(LOSSRT_STATUS_UNKNOWN_SKU,
       "sku \"{:.200}\" is not one of this loss's in this release; select again without it",
       preference.sku);
}

// Whether `name(desc)` is `sku` for some pass and dtype.
template <class Desc, class Name>
bool names_some_pass_and_dtype(std::string_view sku, Desc desc, Name name) {
  for (desc.pass = LOSSRT_PASS_FORWARD; desc.pass <= LOSSRT_PASS_FUSED; ++desc.pass) {
    for (desc.dtype = LOSSRT_DTYPE_F16; desc.dtype <= LOSSRT_DTYPE_F64; ++desc.dtype) {
      if (name(desc) == sku) return true;
    }
  }
  return false;
}

}  // namespace lossrt::plans
