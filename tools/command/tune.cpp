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
  const lossrt_preference preference = request.preference.view();
  const char* sku = nullptr;
  const auto tune = [&]<typename Args>(const Args& args) {
    const auto desc = std::get<typename Calls<Args>::Desc>(problem.descriptor(request.pass));
    return Calls<Args>::tune(device.context(), &desc, &preference, &args, rig.stream.get(), &sku);
  };
  require_ok(std::visit(tune, inputs.arguments(0, request.pass)));
  fmt::print("{}\n", sku);
}

}  // namespace lossrt::tools
