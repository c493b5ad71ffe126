// Matrix products on the CPU.
#pragma once

#include "kernels/products/matrix.h"

namespace lossrt::host {

void multiply(const kernels::Product& product);

}  // namespace lossrt::host
