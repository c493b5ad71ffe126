// One run's arguments, for a loss of either family.
#pragma once

#include <variant>

#include "device/device.h"

namespace lossrt::tools {

using Arguments = std::variant<lossrt_cross_entropy_args, lossrt_pointwise_args>;

inline void run_plan(const Plan& plan, const Arguments& arguments, const Buffer& workspace,
                     const Stream& stream) {
  if (const auto* args = std::get_if<lossrt_cross_entropy_args>(&arguments)) {
    require_ok(lossrt_cross_entropy_run(plan.get(), args, workspace.data(), workspace.size(),
                                        stream.get()));
  } else {
    require_ok(lossrt_pointwise_run(plan.get(), &std::get<lossrt_pointwise_args>(arguments),
                                    workspace.data(), workspace.size(), stream.get()));
  }
}

}  // namespace lossrt::tools
