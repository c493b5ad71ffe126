// Cross entropy on the CPU.
#pragma once

#include "kernels/cross_entropy/params.h"

namespace lossrt::host {

// Writes the per-row outputs and the gradient, and returns the sum over rows.
kernels::Total cross_entropy(kernels::Dtype dtype, const kernels::cross_entropy::Params& params);

}  // namespace lossrt::host
