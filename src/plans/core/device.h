// Where a plan runs.
#pragma once

#include <memory>

#include "cuda/gpu.h"

namespace lossrt::plans {

// Null stands for the host.
using Device = std::shared_ptr<const cuda::Gpu>;

inline cuda::Properties properties_of(const Device& device) {
  return device ? device->properties() : cuda::Properties{};
}

}  // namespace lossrt::plans
