// The CUDA driver as clients of lossrt call it: opened on first use, each symbol at a fixed
// version.
#pragma once

#include <cudaTypedefs.h>

namespace lossrt::tools {

[[noreturn]] void throw_driver_error(const char* function, CUresult result);

// Calling one throws std::runtime_error if the driver lacks it or reports a failure.
template <typename Pointer>
struct DriverFunction;

template <typename... Arguments>
struct DriverFunction<CUresult (*)(Arguments...)> {
  const char* name = nullptr;
  CUresult (*pointer)(Arguments...) = nullptr;

  CUresult unchecked(Arguments... arguments) const noexcept {
    return pointer != nullptr ? pointer(arguments...) : CUDA_ERROR_NOT_SUPPORTED;
  }
  void operator()(Arguments... arguments) const {
    if (const CUresult result = unchecked(arguments...); result != CUDA_SUCCESS) {
      throw_driver_error(name, result);
    }
  }
};

// The names lack their "cu", because cuda.h redefines many of the full ones as macros.
#define LOSSRT_TOOLS_DRIVER_FUNCTIONS(X) \
  X(Init, 2000)                          \
  X(GetErrorName, 6000)                  \
  X(DeviceGet, 2000)                     \
  X(DevicePrimaryCtxRetain, 7000)        \
  X(DevicePrimaryCtxRelease, 11000)      \
  X(CtxGetCurrent, 4000)                 \
  X(CtxPushCurrent, 4000)                \
  X(CtxPopCurrent, 4000)                 \
  X(MemAlloc, 3020)                      \
  X(MemFree, 3020)                       \
  X(MemcpyHtoD, 3020)                    \
  X(MemcpyDtoH, 3020)                    \
  X(MemcpyDtoD, 3020)                    \
  X(MemsetD8, 3020)                      \
  X(StreamCreate, 2000)                  \
  X(StreamDestroy, 4000)                 \
  X(StreamSynchronize, 2000)             \
  X(StreamBeginCapture, 10010)           \
  X(StreamEndCapture, 10000)             \
  X(GraphInstantiateWithFlags, 11040)    \
  X(GraphLaunch, 10000)                  \
  X(GraphDestroy, 10000)                 \
  X(GraphExecDestroy, 10000)             \
  X(EventCreate, 2000)                   \
  X(EventRecord, 2000)                   \
  X(EventElapsedTime, 2000)              \
  X(EventDestroy, 4000)                  \
  X(ModuleLoadData, 2000)                \
  X(ModuleGetFunction, 2000)             \
  X(ModuleUnload, 2000)                  \
  X(LaunchKernelEx, 11060)

struct Driver {
#define LOSSRT_DECLARE(function, version) DriverFunction<PFN_cu##function##_v##version> function;
  LOSSRT_TOOLS_DRIVER_FUNCTIONS(LOSSRT_DECLARE)
#undef LOSSRT_DECLARE
};

// Throws std::runtime_error if there is no driver.
const Driver& driver();

}  // namespace lossrt::tools
