// A CUDA driver that runs nothing, so that any address and any extent is safe to launch with.
#pragma once

#include <cstdint>

namespace lossrt::fuzz {

constexpr int kNullGpus = 3;

// Kernels and calls to cuBLASLt so far. A kernel beyond its GPU's limits stops the process.
int64_t launches();

}  // namespace lossrt::fuzz
