// Runs cases on a device and judges them, on one thread or on many.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "check/arena.h"
#include "check/case.h"
#include "check/error_record.h"

namespace lossrt::check {

// One thread's stream and memory. Failures are thrown, with the SKU and the case in their text.
class Runner {
 public:
  explicit Runner(const tools::Device& device) : device_(device), stream_(device), arena_(device) {}

  [[nodiscard]] const tools::Device& device() const { return device_; }
  [[nodiscard]] const ErrorRecord& errors() const { return errors_; }
  ErrorRecord& errors() { return errors_; }
  void set_allocation(Allocation allocation) { allocation_ = allocation; }

  // Checks only that nothing but the outputs is written. The plan is the case's own if none is
  // given.
  template <typename AnyCase>
  Outputs run(const AnyCase& test, const tools::Plan& plan = nullptr);
  // Also holds the outputs to the plan's guarantee.
  template <typename AnyCase>
  Outputs check(AnyCase test, const tools::Plan& plan = nullptr);

 private:
  template <typename AnyCase>
  Outputs execute(const AnyCase& test, const tools::Plan& given, bool judged);

  const tools::Device& device_;
  tools::Stream stream_;
  Arena arena_;
  Allocation allocation_ = Allocation::kGuarded;
  ErrorRecord errors_;
};

template <typename AnyCase>
Outputs Runner::run(const AnyCase& test, const tools::Plan& plan) {
  return execute(test, plan, false);
}

template <typename AnyCase>
Outputs Runner::check(AnyCase test, const tools::Plan& plan) {
  round_to_storage(test);
  return execute(test, plan, true);
}

template <typename AnyCase>
tools::Plan plan_for(const tools::Device& device, const AnyCase& test) {
  const lossrt_preference preference = test.preference.to_abi();
  return tools::select_plan(device.context(), descriptor_of(test), &preference);
}

template <typename AnyCase>
std::vector<const char*> candidates_for(const tools::Device& device, const AnyCase& test) {
  const lossrt_preference preference = test.preference.to_abi();
  return tools::candidates(device.context(), descriptor_of(test), &preference);
}

struct Report {
  int64_t cases = 0;
  std::vector<std::string> failures;  // in the order of the jobs
  ErrorRecord errors;
};

// Calls job(runner, 0) to job(runner, count - 1), each thread with a runner of its own. What a job
// throws becomes a failure. With 0 threads, uses the machine's cores, up to 16.
Report run_jobs(const tools::Device& device, size_t count, unsigned threads,
                const std::function<void(Runner&, size_t)>& job);

}  // namespace lossrt::check
