// The entry points of the benchmark's own kernels.
#include "bench/kernel_bodies.h"

namespace lossrt::tools {

#define LOSSRT_DEFINE(name, ...)                                              \
  extern "C" __global__ void name(const __grid_constant__ __VA_ARGS__ body) { \
    body({blockIdx.x, gridDim.x, static_cast<int32_t>(threadIdx.x),           \
          static_cast<int32_t>(blockDim.x)});                                 \
  }
LOSSRT_BENCH_KERNELS(LOSSRT_DEFINE)

}  // namespace lossrt::tools
