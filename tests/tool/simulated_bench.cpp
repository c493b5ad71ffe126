// The benchmark's own kernels for the simulated driver, which finds them once this is preloaded.
#include "bench/kernel_bodies.h"
#include "kernels/hardware/entry.h"
#include "kernels/hardware/primitives.h"

namespace lossrt::tools {
namespace {

void run_body(const auto& body) {
  body({kernels::block_index(), kernels::grid_blocks(), kernels::thread_index(),
        kernels::block_threads()});
}

}  // namespace

#define LOSSRT_DEFINE(name, ...)   \
  using name##_body = __VA_ARGS__; \
  LOSSRT_KERNEL(name, name##_body, 1024, 1, run_body)
LOSSRT_BENCH_KERNELS(LOSSRT_DEFINE)

}  // namespace lossrt::tools
