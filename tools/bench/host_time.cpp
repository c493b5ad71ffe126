// Times calls by the wall clock, in batches too short to fill the GPU's launch queue.
#include "bench/host_time.h"

#include <chrono>
#include <sstream>

#include "bench/timing.h"
#include "device/driver.h"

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

Case small_problem(int32_t loss, int32_t pass, int32_t reduction, const Preference& preference) {
  Case problem(loss);
  problem.shape = {1, 32, 1000};
  problem.descriptor.set("pass", pass);
  problem.descriptor.set("reduction", reduction);
  problem.preference = preference;
  return problem;
}

int64_t count_launches(const Plan& plan) {
  std::istringstream lines(launches_of(plan));
  int64_t count = 0;
  for (std::string line; std::getline(lines, line);) ++count;
  return count;
}

void launch_idle_kernels(const BenchmarkDevice& bench, CUfunction kernel, int64_t count) {
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config{};
  config.gridDimX = config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.blockDimX = 256;
  config.hStream = static_cast<CUstream>(bench.stream.get());
  config.attrs = &overlap;
  config.numAttrs = bench.device.info().architecture >= 90 ? 1 : 0;
  Idle body{};
  void* parameter = &body;
  for (int64_t i = 0; i < count; ++i) driver().LaunchKernelEx(&config, kernel, &parameter, nullptr);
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
  const int64_t launches = device.is_cuda() ? count_launches(plan) : 0;
  CUfunction idle = device.is_cuda() ? bench.function<Idle>() : nullptr;

  // As it is under the CUDA runtime; bare launches need it.
  const CurrentContext current(device.cuda_context());
  std::vector<double> run(batches);
  std::vector<double> bare(batches);
  std::vector<double> selects(batches);
  // In turns, so that a change of clock speed touches all alike.
  for (int i = 0; i < batches; ++i) {
    run[i] = batch_us(bench.stream, [&] { inputs.run(plan, arguments, workspace); });
    bare[i] = batch_us(bench.stream, [&] { launch_idle_kernels(bench, idle, launches); });
    selects[i] = batch_us(bench.stream, select);
  }
  return {workload.name, launches, median(run), median(bare), median(selects)};
}

}  // namespace

HostTime measure_host_time(const std::string& device_name, const Preference& preference,
                           int batches) {
  constexpr int32_t kLoss = LOSSRT_LOSS_CROSS_ENTROPY;
  constexpr int32_t kMean = LOSSRT_REDUCTION_MEAN;
  const Workload workloads[] = {
      {"cross_entropy.forward.none",
       small_problem(kLoss, LOSSRT_PASS_FORWARD, LOSSRT_REDUCTION_NONE, preference)},
      {"cross_entropy.forward.mean", small_problem(kLoss, LOSSRT_PASS_FORWARD, kMean, preference)},
      {"cross_entropy.fused.mean", small_problem(kLoss, LOSSRT_PASS_FUSED, kMean, preference)},
      {"smooth_l1.fused.mean",
       small_problem(LOSSRT_LOSS_SMOOTH_L1, LOSSRT_PASS_FUSED, kMean, preference)}};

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
