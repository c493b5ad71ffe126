// The entry points for preferences, and for plans of any loss.
#include "abi/boundary.h"
#include "plans/fields.h"

using lossrt::abi::guarded;
using lossrt::abi::initialise;
using lossrt::abi::required;

namespace {

constexpr lossrt_preference kDefaultPreference{sizeof(lossrt_preference), UINT64_MAX, nullptr, 0,
                                               0};

}  // namespace

lossrt_preference lossrt::abi::read_preference(const lossrt_preference* given) {
  if (given == nullptr) return kDefaultPreference;
  const lossrt_preference preference = read("preference", given);
  plans::check_flag("batch_invariant", preference.batch_invariant);
  plans::check_flag("allow_compile", preference.allow_compile);
  return preference;
}

void lossrt_preference_init(lossrt_preference* preference, size_t size) {
  initialise(preference, size, kDefaultPreference);
}

void lossrt_plan_info_init(lossrt_plan_info* info, size_t size) { initialise(info, size); }

void lossrt_guarantee_init(lossrt_guarantee* guarantee, size_t size) {
  initialise(guarantee, size);
}

lossrt_status lossrt_plan_get_info(lossrt_plan plan, lossrt_plan_info* info) {
  return guarded([&] { lossrt::abi::write("info", info, required("plan", plan).plan->info()); });
}

lossrt_status lossrt_plan_get_guarantee(lossrt_plan plan, lossrt_guarantee* guarantee) {
  return guarded([&] {
    lossrt::abi::write("guarantee", guarantee, required("plan", plan).plan->guarantee());
  });
}

lossrt_status lossrt_plan_describe(lossrt_plan plan, const char** text) {
  return guarded([&] { required("text", text) = required("plan", plan).plan->description(); });
}

void lossrt_plan_destroy(lossrt_plan plan) { delete plan; }
