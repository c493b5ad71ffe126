// One run's buffers and arguments, for a loss of any family.
#pragma once

#include <cstddef>
#include <variant>

#include "device/device.h"
#include "problem/problem.h"

namespace lossrt::tools {

// Where a problem's operands lie on the device; null for those that it lacks.
struct Operands {
  std::byte *input{}, *targets{}, *loss{}, *gradient{}, *upstream{};
  std::byte *row_weights{}, *row_losses{}, *row_mask{};
  std::byte *class_weights{}, *upstream_lse{}, *upstream_entropy{};
  std::byte *lse{}, *entropy{}, *argmax{}, *invalid_count{};
  std::byte *weights{}, *pos_weights{}, *targets_gradient{};
  bool broadcast_upstream = false;
  bool broadcast_weights = false;
  bool broadcast_pos_weights = false;
};

using Arguments =
    std::variant<lossrt_cross_entropy_args, lossrt_pointwise_args, lossrt_divergence_args>;

// Leaves out the operands that the pass does not use.
Arguments arguments_for(const Problem& problem, int32_t pass, Operands operands);

void run_plan(const Plan& plan, const Arguments& arguments, const Buffer& workspace,
              const Stream& stream);

}  // namespace lossrt::tools
