// Runs cases on a device and judges them, on one thread or on many.
#include "check/runner.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <stdexcept>
#include <thread>

#include "check/judge.h"
#include "check/staging.h"

namespace lossrt::check {

template <typename AnyCase>
Outputs Runner::execute(const AnyCase& test, const tools::Plan& given, bool judged) {
  std::string sku = test.preference.sku;
  try {
    const tools::Plan own = given ? nullptr : plan_for(device_, test);
    const tools::Plan& plan = given ? given : own;
    const lossrt_plan_info info = tools::info_of(plan);
    sku = info.sku;
    arena_.clear(allocation_);
    const auto staged = stage(arena_, test, info.workspace_bytes);
    tools::require_ok(tools::Calls<typename AnyCase::Desc>::run(
        plan.get(), &staged.args, staged.workspace, staged.workspace_bytes, stream_.get()));
    stream_.synchronize();
    Outputs outputs = staged.collect();
    if (judged) judge(test, outputs, tools::guarantee_of(plan), errors_);
    return outputs;
  } catch (const std::exception& error) {
    throw std::runtime_error(sku + ": " + error.what() + "; " + describe(test));
  }
}

template Outputs Runner::execute(const CrossEntropyCase&, const tools::Plan&, bool);
template Outputs Runner::execute(const DivergenceCase&, const tools::Plan&, bool);
template Outputs Runner::execute(const PointwiseCase&, const tools::Plan&, bool);

Report run_jobs(const tools::Device& device, size_t count, unsigned threads,
                const std::function<void(Runner&, size_t)>& job) {
  std::vector<std::string> failures(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    Runner runner(device);
    for (size_t index = next++; index < count; index = next++) {
      try {
        job(runner, index);
      } catch (const std::exception& error) {
        failures[index] = "case " + std::to_string(index) + ": " + error.what();
      }
    }
    return runner.errors();
  };

  if (threads == 0) threads = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  std::vector<std::future<ErrorRecord>> workers(threads);
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  Report report;
  for (auto& worker : workers) report.errors.merge(worker.get());
  std::erase(failures, "");
  report.cases = static_cast<int64_t>(count);
  report.failures = std::move(failures);
  return report;
}

}  // namespace lossrt::check
