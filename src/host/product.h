// Matrix products on the CPU.
#pragma once

#include "kernels/matrix.h"

namespace lossrt::host {

void multiply(const kernels::Product& product);

}  // namespace lossrt::host
