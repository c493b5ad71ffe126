// The CUDA driver's function table, opened on first need.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <algorithm>

namespace lossrt::cuda {

// A driver loads cubins from any compiler of its major version, and compressed ones from 12.4 on.
// It translates PTX only from compilers that are no newer than itself.
constexpr int kOldestDriver = std::max(12040, CUDA_VERSION / 1000 * 1000);
constexpr int kOldestDriverForPtx = CUDA_VERSION;

// X(name, version). Later versions of some calls take other arguments, so each is pinned.
#define LOSSRT_DRIVER_CALLS(X)              \
  X(Init, 2000)                             \
  X(GetErrorName, 6000)                     \
  X(GetErrorString, 6000)                   \
  X(DeviceGetCount, 2000)                   \
  X(DeviceGet, 2000)                        \
  X(DeviceGetName, 2000)                    \
  X(DeviceGetAttribute, 2000)               \
  X(DevicePrimaryCtxRetain, 7000)           \
  X(CtxGetCurrent, 4000)                    \
  X(CtxPushCurrent, 4000)                   \
  X(CtxPopCurrent, 4000)                    \
  X(CtxGetDevice, 2000)                     \
  X(CtxGetId, 12000)                        \
  X(CtxGetDevResource, 12040)               \
  X(StreamGetCtx, 9020)                     \
  X(StreamGetGreenCtx, 12040)               \
  X(ThreadExchangeStreamCaptureMode, 10010) \
  X(LibraryLoadData, 12000)                 \
  X(LibraryGetKernel, 12000)                \
  X(KernelGetFunction, 12000)               \
  X(FuncLoad, 12040)                        \
  X(FuncSetAttribute, 9000)                 \
  X(OccupancyMaxActiveClusters, 11070)      \
  X(TensorMapEncodeTiled, 12000)            \
  X(LaunchKernelEx, 11060)                  \
  X(MemAlloc, 3020)                         \
  X(MemFree, 3020)                          \
  X(StreamCreate, 2000)                     \
  X(StreamDestroy, 4000)                    \
  X(StreamSynchronize, 2000)                \
  X(StreamBeginCapture, 10010)              \
  X(StreamEndCapture, 10000)                \
  X(GraphInstantiateWithFlags, 11040)       \
  X(GraphLaunch, 10000)                     \
  X(GraphDestroy, 10000)                    \
  X(GraphExecDestroy, 10000)                \
  X(EventCreate, 2000)                      \
  X(EventRecord, 2000)                      \
  X(EventElapsedTime, 2000)                 \
  X(EventDestroy, 4000)

struct Driver {
#define LOSSRT_MEMBER(name, version) PFN_cu##name##_v##version name = nullptr;
  LOSSRT_DRIVER_CALLS(LOSSRT_MEMBER)
#undef LOSSRT_MEMBER
  int version = 0;
};

// Initialised. Throws NO_DRIVER or NO_DEVICE, and NO_DRIVER in the child of a process that had
// opened it. So call it before taking a lock, which in such a child may be held for ever.
const Driver& driver();

// Throws NO_DRIVER unless `version` is at least `needed`.
void require_driver(int version, int needed, const char* user);

[[noreturn]] void fail_with(CUresult result, const char* call);

inline void check(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) fail_with(result, call);
}

// Makes a context current until the end of the scope, unless it already is.
class ScopedContext {
 public:
  explicit ScopedContext(CUcontext context);
  ~ScopedContext();
  ScopedContext(const ScopedContext&) = delete;
  ScopedContext& operator=(const ScopedContext&) = delete;

 private:
  const Driver& driver_ = driver();
  bool pushed_ = false;
};

// Lets this thread load code while some stream is being captured, which loading does not disturb.
class ScopedRelaxedCapture {
 public:
  ScopedRelaxedCapture();
  ~ScopedRelaxedCapture();
  ScopedRelaxedCapture(const ScopedRelaxedCapture&) = delete;
  ScopedRelaxedCapture& operator=(const ScopedRelaxedCapture&) = delete;

 private:
  const Driver& driver_ = driver();
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace lossrt::cuda
