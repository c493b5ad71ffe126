// The pointwise losses on the CPU.
#pragma once

#include "kernels/elementwise/problem.h"

namespace lossrt::host {

// Writes the unreduced loss and the gradient, and returns the sum. `loss` is a lossrt_loss.
kernels::Total pointwise(int loss, kernels::Dtype dtype, const kernels::pointwise::Params& params);

}  // namespace lossrt::host
