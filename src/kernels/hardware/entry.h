// Declares a kernel's entry point: a __global__ function, or a plain one for the tests' simulator.
#pragma once

// `Params` is the one argument, `max_threads` and `min_blocks` are launch bounds, and the rest
// names the function that does the work.
#define LOSSRT_KERNEL(name, Params, max_threads, min_blocks, ...) \
  LOSSRT_KERNEL_EXPANDED(name, Params, max_threads, min_blocks, __VA_ARGS__)

#if defined(__CUDACC__)
#define LOSSRT_KERNEL_EXPANDED(name, Params, max_threads, min_blocks, ...)        \
  extern "C" __global__ __launch_bounds__(                                        \
      max_threads, min_blocks) void name(const __grid_constant__ Params params) { \
    __VA_ARGS__(params);                                                          \
  }
#else
#define LOSSRT_KERNEL_EXPANDED(name, Params, max_threads, min_blocks, ...)                 \
  extern "C" __attribute__((visibility("default"))) const lossrt::kernels::HostEntry name{ \
      [](const void* params) { __VA_ARGS__(*static_cast<const Params*>(params)); },        \
      sizeof(Params), max_threads};

namespace lossrt::kernels {
struct HostEntry {
  void (*run_thread)(const void* params);
  int params_bytes;
  int max_threads;
};
}  // namespace lossrt::kernels
#endif

// The entry point's name: module_dtype_variant.
#define LOSSRT_KERNEL_NAME(module, element, variant) LOSSRT_JOIN_NAME(module, element, variant)
#define LOSSRT_JOIN_NAME(module, element, variant) module##_##element##_##variant
