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

Problem small_problem(int32_t loss, int32_t reduction) {
  Problem problem;
  problem.loss = loss;
  problem.reduction = reduction;
  problem.rows = 32;
  problem.classes = 1000;
  return problem;
}

int64_t count_launches(const Plan& plan) {
  std::istringstream lines(launches_of(plan));
  int64_t count = 0;
  for (std::string line; std::getline(lines, line);) ++count;
  return count;
}

void launch_idle_kernels(const Rig& rig, CUfunction kernel, int64_t count) {
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config{};
  config.gridDimX = config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.blockDimX = 256;
  config.hStream = static_cast<CUstream>(rig.stream.get());
  config.attrs = &overlap;
  config.numAttrs = rig.device.info().architecture >= 90 ? 1 : 0;
  Idle body{};
  void* parameter = &body;
  for (int64_t i = 0; i < count; ++i) driver().LaunchKernelEx(&config, kernel, &parameter, nullptr);
}

HostTime::Case measure_case(const Device& device, const Workload& workload, int32_t pass,
                            const Preference& preference, int batches) {
  const SetLayout layout(workload.problem, /*rotated_bytes=*/0);
  Rig rig(device, layout.arena_bytes);
  const InputSets inputs(rig, workload, layout);
  const auto select = [&] {
    return select_plan(device.context(), workload.problem, pass, preference);
  };
  const Plan plan = select();
  const Buffer workspace(device, info_of(plan).workspace_bytes);
  const Arguments arguments = inputs.arguments(0, pass);
  const int64_t launches = device.is_cuda() ? count_launches(plan) : 0;
  CUfunction idle = device.is_cuda() ? rig.function<Idle>() : nullptr;

  // As it is under the CUDA runtime; bare launches need it.
  const CurrentContext current(device.cuda_context());
  std::vector<double> run(batches);
  std::vector<double> bare(batches);
  std::vector<double> selects(batches);
  // In turns, so that a change of clock speed touches all alike.
  for (int i = 0; i < batches; ++i) {
    run[i] = batch_us(rig.stream, [&] { run_plan(plan, arguments, workspace, rig.stream); });
    bare[i] = batch_us(rig.stream, [&] { launch_idle_kernels(rig, idle, launches); });
    selects[i] = batch_us(rig.stream, select);
  }
  return {workload.name, launches, median(run), median(bare), median(selects)};
}

}  // namespace

HostTime measure_host_time(const std::string& device_name, const Preference& preference,
                           int batches) {
  const Problem mean = small_problem(LOSSRT_LOSS_CROSS_ENTROPY, LOSSRT_REDUCTION_MEAN);
  const Problem per_row = small_problem(LOSSRT_LOSS_CROSS_ENTROPY, LOSSRT_REDUCTION_NONE);
  const Problem pointwise = small_problem(LOSSRT_LOSS_SMOOTH_L1, LOSSRT_REDUCTION_MEAN);

  const std::shared_ptr<CUctx_st> cuda = start_cuda(device_name);
  const Clock::time_point start = Clock::now();
  const Device device(device_name);
  const Plan first = select_plan(device.context(), mean, LOSSRT_PASS_FUSED, preference);
  HostTime result{microseconds_since(start) / 1000, {}};

  const auto add = [&](const char* name, const Problem& problem, int32_t pass) {
    result.cases.push_back(measure_case(device, {name, problem, 0}, pass, preference, batches));
  };
  add("cross_entropy.forward.none", per_row, LOSSRT_PASS_FORWARD);
  add("cross_entropy.forward.mean", mean, LOSSRT_PASS_FORWARD);
  add("cross_entropy.fused.mean", mean, LOSSRT_PASS_FUSED);
  add("smooth_l1.fused.mean", pointwise, LOSSRT_PASS_FUSED);
  return result;
}

}  // namespace lossrt::tools
