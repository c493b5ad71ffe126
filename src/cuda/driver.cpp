// Opens libcuda and turns its errors into ours.
#include "cuda/driver.h"

#include <dlfcn.h>

#include "error.h"

namespace lossrt::cuda {
namespace {

std::string describe(const Driver& table, CUresult result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  table.GetErrorName(result, &name);
  table.GetErrorString(result, &meaning);
  if (name == nullptr || meaning == nullptr) return text("error {}", static_cast<int>(result));
  return text("{} ({})", name, meaning);
}

Driver open_driver() {
  // Never closed: loaded code stays for the life of the process.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(LOSSRT_STATUS_NO_DRIVER, "no CUDA driver: {}", dlerror());
  const auto get_address =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  if (get_address == nullptr) {
    fail(LOSSRT_STATUS_NO_DRIVER, "the CUDA driver is older than 12.0; lossrt needs 12.4");
  }
  const auto find = [&](const char* name, int version) {
    void* address = nullptr;
    CUdriverProcAddressQueryResult found{};
    if (get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found) !=
            CUDA_SUCCESS ||
        address == nullptr) {
      fail(LOSSRT_STATUS_NO_DRIVER, "the CUDA driver has no usable {}; lossrt needs 12.4", name);
    }
    return address;
  };

  Driver table;
  reinterpret_cast<PFN_cuDriverGetVersion_v2020>(find("cuDriverGetVersion", 2020))(&table.version);
  if (table.version < kOldestDriver) {
    fail(LOSSRT_STATUS_NO_DRIVER, "the CUDA driver is {}.{}; lossrt needs 12.4",
         table.version / 1000, table.version % 1000 / 10);
  }
#define LOSSRT_FIND(name, version) \
  table.name = reinterpret_cast<decltype(table.name)>(find("cu" #name, version));
  LOSSRT_DRIVER_CALLS(LOSSRT_FIND)
#undef LOSSRT_FIND

  const CUresult result = table.Init(0);
  if (result == CUDA_ERROR_NO_DEVICE) {
    fail(LOSSRT_STATUS_NO_DEVICE, "no GPU: the CUDA driver finds no device");
  }
  if (result != CUDA_SUCCESS) {
    fail(LOSSRT_STATUS_NO_DRIVER, "the CUDA driver did not start: {}", describe(table, result));
  }
  return table;
}

}  // namespace

const Driver& driver() {
  static const Driver table = open_driver();
  return table;
}

void fail_with(CUresult result, const char* call) {
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? LOSSRT_STATUS_OUT_OF_MEMORY : LOSSRT_STATUS_CUDA_ERROR,
       "{} failed: {}", call, describe(driver(), result));
}

ScopedContext::ScopedContext(CUcontext context) {
  CUcontext current = nullptr;
  check(driver_.CtxGetCurrent(&current), "cuCtxGetCurrent");
  if (current == context) return;
  check(driver_.CtxPushCurrent(context), "cuCtxPushCurrent");
  pushed_ = true;
}

ScopedContext::~ScopedContext() {
  CUcontext popped = nullptr;
  if (pushed_) driver_.CtxPopCurrent(&popped);
}

ScopedRelaxedCapture::ScopedRelaxedCapture() {
  check(driver_.ThreadExchangeStreamCaptureMode(&mode_), "cuThreadExchangeStreamCaptureMode");
}

ScopedRelaxedCapture::~ScopedRelaxedCapture() { driver_.ThreadExchangeStreamCaptureMode(&mode_); }

}  // namespace lossrt::cuda
