// A pointwise descriptor and a run's arguments, checked and turned into the kernels' parameters.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "kernels/pointwise/elements.h"
#include "lossrt.h"
#include "plans/buffers.h"

namespace lossrt::plans::pointwise {

struct Loss {
  int32_t value;  // lossrt_loss
  std::string_view name;
  std::string_view forward_kernel;
  std::string_view gradient_kernel;
  bool is_regression;
};

std::span<const Loss> losses();
const Loss& loss_of(const lossrt_pointwise_desc& desc);

struct Run {
  kernels::pointwise::Params params;
  kernels::ScalarOutput output;             // if the loss is a scalar
  std::array<kernels::Region, 2> paddings;  // of the gradients; empty unless they are to be zeroed
};

// All but the strides and the options, which bind_run checks.
void check_desc(const lossrt_pointwise_desc& desc);

// Checks the pointers too, unless `buffers` is null.
Run bind_run(const lossrt_pointwise_desc& desc, const lossrt_pointwise_args& args,
             Buffers* buffers);

}  // namespace lossrt::plans::pointwise
