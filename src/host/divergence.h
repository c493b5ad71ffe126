// The divergences on the CPU.
#pragma once

#include "kernels/divergence/params.h"

namespace lossrt::host {

// Writes all but the scalar loss, whose sum it returns.
kernels::Total divergence(kernels::divergence::Kind kind, kernels::Dtype dtype,
                          const kernels::divergence::Params& params);

}  // namespace lossrt::host
