// Cross entropy on the CPU.
#pragma once

#include "kernels/cross_entropy/record.h"

namespace lossrt::host {

// A shard's first step.
void record_shard(kernels::Dtype dtype, const kernels::cross_entropy::Params& params,
                  const kernels::cross_entropy::Exchange& exchange);

// Writes all but the scalar loss, whose sum it returns. The rows' statistics come from the
// exchange's parts, if it has any.
kernels::Total cross_entropy(kernels::Dtype dtype, const kernels::cross_entropy::Params& params,
                             const kernels::cross_entropy::Exchange& exchange);

}  // namespace lossrt::host
