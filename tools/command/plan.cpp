// `lossrt plan` and `lossrt tune`: what serves a problem that is given by its extents.
#include "bench/input_sets.h"
#include "command/commands.h"
#include "text.h"

namespace lossrt::tools {
namespace {

Case problem_of(const Request& request) {
  Case problem(request.loss);
  problem.preference = request.preference;
  problem.descriptor.set("dtype", request.dtype.value_or(problem.dtype()));
  problem.descriptor.set("pass", request.pass.value_or(LOSSRT_PASS_FUSED));
  apply_settings(problem, request.options);
  if (request.channels_last && !problem.descriptor.has("layout")) {
    reject_for_loss("--channels-last", problem);
  }
  set_shape(problem, request.rows, request.classes, request.inner, request.channels_last);
  return problem;
}

}  // namespace

void plan_command(const Request& request) {
  const Case problem = problem_of(request);
  const Device device(request.device);
  const Plan plan = plan_for(device, problem);
  print_device(device);
  print_plan(plan);
  print_field("fingerprint", formatted("{:016x}", info_of(plan).fingerprint));
  std::string skus;
  for (const char* sku : candidates_for(device, problem)) skus.append(sku).push_back('\n');
  print_field("candidates", skus);
}

void tune_command(const Request& request) {
  const Workload workload{"", problem_of(request)};
  const Case& problem = workload.problem;
  const Device device(request.device);
  // Refuses a bad descriptor before memory is taken for it.
  const Plan plan = plan_for(device, problem);
  const SetLayout layout(device, problem, /*rotated_bytes=*/0);
  BenchmarkDevice bench(device, layout.arena_bytes);
  const InputSets inputs(bench, workload, layout);
  const lossrt_preference preference = request.preference.to_abi();
  print("{}\n", problem.family->calls.tune(device.context(), descriptor_of(problem), &preference,
                                           inputs.arguments(plan).front(), bench.stream.get()));
}

}  // namespace lossrt::tools
