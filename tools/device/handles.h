// lossrt's handles as owning values, its structs initialised, and its statuses as exceptions.
#pragma once

#include <lossrt_tables.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace lossrt::tools {

class StatusError : public std::runtime_error {
 public:
  explicit StatusError(lossrt_status status)
      : std::runtime_error(std::string(lossrt_last_error()) + " (" + lossrt_status_name(status) +
                           ")"),
        status_(status) {}
  [[nodiscard]] lossrt_status status() const { return status_; }

 private:
  lossrt_status status_;
};

inline void require_ok(lossrt_status status) {
  if (status != LOSSRT_STATUS_OK) throw StatusError(status);
}

// A struct with its defaults: initialised(lossrt_preference_init).
template <typename Struct>
Struct initialised(void (*init)(Struct*, size_t)) {
  Struct value;
  init(&value, sizeof value);
  return value;
}

template <auto destroy>
struct Destroyer {
  void operator()(auto* handle) const { destroy(handle); }
};
using Context = std::unique_ptr<lossrt_context_s, Destroyer<lossrt_context_destroy>>;
using Plan = std::unique_ptr<lossrt_plan_s, Destroyer<lossrt_plan_destroy>>;

// The calls of one descriptor type, so that code can be written once for every loss.
template <typename Desc>
using Calls = tables::Family<Desc>;

template <typename Desc>
Plan select_plan(lossrt_context context, const Desc& desc,
                 const lossrt_preference* preference = nullptr) {
  lossrt_plan plan = nullptr;
  require_ok(Calls<Desc>::kSelect(context, &desc, preference, &plan));
  return Plan(plan);
}

template <typename Desc>
std::vector<const char*> candidates(lossrt_context context, const Desc& desc,
                                    const lossrt_preference* preference = nullptr) {
  size_t count = 0;
  require_ok(Calls<Desc>::kCandidates(context, &desc, preference, nullptr, 0, &count));
  std::vector<const char*> skus(count);
  require_ok(Calls<Desc>::kCandidates(context, &desc, preference, skus.data(), count, &count));
  return skus;
}

inline lossrt_plan_info info_of(const Plan& plan) {
  auto info = initialised(lossrt_plan_info_init);
  require_ok(lossrt_plan_get_info(plan.get(), &info));
  return info;
}

inline lossrt_guarantee guarantee_of(const Plan& plan) {
  auto guarantee = initialised(lossrt_guarantee_init);
  require_ok(lossrt_plan_get_guarantee(plan.get(), &guarantee));
  return guarantee;
}

// For a run with these arguments, or else with the defaults.
inline std::vector<lossrt_operand> operands_of(const Plan& plan, const void* args = nullptr) {
  size_t count = 0;
  require_ok(lossrt_plan_get_operands(plan.get(), args, nullptr, 0, &count));
  std::vector<lossrt_operand> operands(count, initialised(lossrt_operand_init));
  require_ok(lossrt_plan_get_operands(plan.get(), args, operands.data(), count, &count));
  return operands;
}

inline std::string launches_of(const Plan& plan) {
  const char* text = nullptr;
  require_ok(lossrt_plan_describe(plan.get(), &text));
  return text;
}

}  // namespace lossrt::tools
