// The CUDA driver as clients of lossrt call it: LOSSRT_CUDA(cuMemFree, 3020)(address).
#pragma once

#include <cudaTypedefs.h>

// Later versions of some calls take other arguments, so each is pinned. It is looked up once.
#define LOSSRT_CUDA(name, version)                                                             \
  [] {                                                                                         \
    static const lossrt::tools::DriverFunction<PFN_##name##_v##version> found{#name, version}; \
    return found;                                                                              \
  }()

namespace lossrt::tools {

// Null if there is no driver, or it lacks the function.
void* find_driver_function(const char* name, int version);
[[noreturn]] void throw_driver_error(const char* function, CUresult result);

// Calling one throws std::runtime_error if the driver lacks it or reports a failure.
template <typename Pointer>
struct DriverFunction;

template <typename... Arguments>
struct DriverFunction<CUresult (*)(Arguments...)> {
  const char* name;
  int version;
  void* address = find_driver_function(name, version);

  CUresult unchecked(Arguments... arguments) const noexcept {
    if (address == nullptr) return CUDA_ERROR_NOT_SUPPORTED;
    return reinterpret_cast<CUresult (*)(Arguments...)>(address)(arguments...);
  }
  void operator()(Arguments... arguments) const {
    if (const CUresult result = unchecked(arguments...); result != CUDA_SUCCESS) {
      throw_driver_error(name, result);
    }
  }
};

}  // namespace lossrt::tools
