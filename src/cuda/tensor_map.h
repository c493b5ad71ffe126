// Describes a bf16 matrix to the copy engine of an sm_90 GPU.
#pragma once

#include "kernels/hardware/tensor_cores.h"
#include "kernels/products/matrix.h"

namespace lossrt::cuda {

// Whether its rows start at vectors, and are close enough together.
bool can_map(const kernels::Matrix& matrix);

// A context must be current. A matrix without data, as when a plan is described, gets an empty map.
kernels::TensorMap tensor_map_of(const kernels::Matrix& matrix);

}  // namespace lossrt::cuda
