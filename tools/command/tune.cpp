// `lossrt tune`: the fastest SKU for a problem on this device, timed on generated inputs.
#include <fmt/core.h>

#include "bench/input_sets.h"
#include "command/commands.h"

namespace lossrt::tools {

void tune_command(const PlanRequest& request) {
  const Device device(request.device);
  const Problem& problem = request.problem;
  // Refuses a bad descriptor before memory is taken for it.
  candidates(device.context(), problem, request.pass, request.preference);

  const SetLayout layout(problem, /*rotated_bytes=*/0);
  Rig rig(device, layout.arena_bytes);
  const InputSets inputs(rig, {"", problem, 0}, layout);
  const Arguments arguments = inputs.arguments(0, request.pass);
  const lossrt_preference preference = request.preference.view();
  const char* sku = nullptr;
  const auto tune = [&]<typename Desc>(const Desc& desc) {
    require_ok(Calls<Desc>::tune(device.context(), &desc, &preference,
                                 &std::get<typename Calls<Desc>::Args>(arguments), rig.stream.get(),
                                 &sku));
  };
  if (problem.is_pointwise()) {
    tune(problem.pointwise_desc(request.pass));
  } else {
    tune(problem.cross_entropy_desc(request.pass));
  }
  fmt::print("{}\n", sku);
}

}  // namespace lossrt::tools
