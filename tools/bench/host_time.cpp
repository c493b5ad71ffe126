// Times calls by the wall clock, in batches too short to fill the GPU's launch queue.
#include <algorithm>
#include <chrono>

#include "bench/baselines.h"

namespace lossrt::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kCallsPerBatch = 50;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

double batch_us(const Stream& stream, const auto& call) {
  stream.synchronize();
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < kCallsPerBatch; ++i) call();
  return microseconds_since(start) / kCallsPerBatch;
}

Workload small_workload(const char* name, int32_t loss, int32_t pass, int32_t reduction) {
  Case problem(loss);
  problem.shape = {1, 32, 1000};
  problem.descriptor.set("pass", pass);
  problem.descriptor.set("reduction", reduction);
  return {name, problem};
}

HostTime::Line measure_case(const Device& device, const Workload& workload, int batches) {
  const Case& problem = workload.problem;
  const SetLayout layout(device, problem, /*rotated_bytes=*/0);
  BenchmarkDevice bench(device, layout.arena_bytes);
  const InputSets inputs(bench, workload, layout);
  const Record descriptor = descriptor_of(problem);
  const lossrt_preference preference = problem.preference.to_abi();
  const auto select = [&] {
    return problem.family->calls.select(device.context(), descriptor, &preference);
  };
  const Plan plan = select();
  const Buffer workspace(device, info_of(plan).workspace_bytes);
  const Record arguments = inputs.arguments(plan).front();
  const int64_t launches = device.is_cuda() ? std::ranges::count(launches_of(plan), '\n') : 0;
  Idle body{};
  auto* const idle = device.is_cuda() ? bench.function<Idle>() : nullptr;

  // As it is under the CUDA runtime; bare launches need it.
  const CurrentContext current(device.cuda_context());
  std::vector<double> run(batches);
  std::vector<double> bare(batches);
  std::vector<double> selects(batches);
  // In turns, so that a change of clock speed touches all alike.
  for (int i = 0; i < batches; ++i) {
    run[i] = batch_us(bench.stream, [&] { inputs.run(plan, arguments, workspace); });
    bare[i] = batch_us(bench.stream, [&] {
      for (int64_t n = 0; n < launches; ++n) bench.launch_bare(idle, {1, 256}, &body, true);
    });
    selects[i] = batch_us(bench.stream, select);
  }
  return {workload.name, launches, median(run), median(bare), median(selects)};
}

}  // namespace

HostTime measure_host_time(const std::string& device_name, const Preference& preference,
                           int batches) {
  constexpr int32_t kLoss = LOSSRT_LOSS_CROSS_ENTROPY;
  constexpr int32_t kMean = LOSSRT_REDUCTION_MEAN;
  Workload workloads[] = {
      small_workload("cross_entropy.forward.none", kLoss, LOSSRT_PASS_FORWARD,
                     LOSSRT_REDUCTION_NONE),
      small_workload("cross_entropy.forward.mean", kLoss, LOSSRT_PASS_FORWARD, kMean),
      small_workload("cross_entropy.fused.mean", kLoss, LOSSRT_PASS_FUSED, kMean),
      small_workload("smooth_l1.fused.mean", LOSSRT_LOSS_SMOOTH_L1, LOSSRT_PASS_FUSED, kMean)};
  for (Workload& each : workloads) each.problem.preference = preference;

  const std::shared_ptr<CUctx_st> cuda = start_cuda(device_name);
  const Clock::time_point start = Clock::now();
  const Device device(device_name);
  const Plan first = plan_for(device, workloads[2].problem);
  HostTime result{microseconds_since(start) / 1000, {}};
  for (const Workload& each : workloads)
    result.cases.push_back(measure_case(device, each, batches));
  return result;
}

}  // namespace lossrt::tools
