// Opens libcuda and turns its errors into ours.
#include "cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "error.h"

namespace lossrt::cuda {
namespace {

// The threads that are opening the driver, or have.
std::atomic<int> openers = 0;
std::atomic<bool> is_open = false;
bool forked_after_opening = false;

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { forked_after_opening = openers != 0; });
}

std::string version_name(int version) { return text("{}.{}", version / 1000, version % 1000 / 10); }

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
  const auto find = [&](const char* name, int version) {
    void* address = nullptr;
    CUdriverProcAddressQueryResult found{};
    if (get_address != nullptr) {
      get_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &found);
    }
    if (address == nullptr) {
      fail(LOSSRT_STATUS_NO_DRIVER,
           "the CUDA driver has no usable {}; this build of lossrt needs one for CUDA {}", name,
           version_name(kOldestDriver));
    }
    return address;
  };

  Driver table;
  reinterpret_cast<PFN_cuDriverGetVersion_v2020>(find("cuDriverGetVersion", 2020))(&table.version);
  require_driver(table.version, kOldestDriver, "this build of lossrt");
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
  if (forked_after_opening) {
    fail(LOSSRT_STATUS_NO_DRIVER,
         "this process was forked from one that used CUDA, which does not survive fork; start it "
         "afresh, or use a host context");
  }
  const bool opens = !is_open;
  if (opens) ++openers;
  try {
    static const Driver table = open_driver();
    if (opens) is_open = true;
    return table;
  } catch (...) {
    --openers;
    throw;
  }
}

void require_driver(int version, int needed, const char* user) {
  if (version >= needed) return;
  fail(LOSSRT_STATUS_NO_DRIVER, "the driver is for CUDA {}; {} needs one for CUDA {} or later",
       version_name(version), user, version_name(needed));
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
