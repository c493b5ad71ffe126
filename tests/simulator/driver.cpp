// The driver's front door: symbol look-up, initialisation, error names and the tests' inspection.
#include "simulator/driver.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace lossrt::simulator {
namespace {

std::string environment(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

Order order_from_environment() {
  const std::string order = environment("LOSSRT_SIMULATOR_ORDER");
  if (order.empty() || order == "alternating") return Order::kAlternating;
  if (order == "forward") return Order::kForward;
  if (order == "reverse") return Order::kReverse;
  fmt::print(stderr, "simulator: LOSSRT_SIMULATOR_ORDER is alternating, forward or reverse\n");
  std::abort();
}

int driver_version() {
  const std::string version = environment("LOSSRT_SIMULATOR_DRIVER_VERSION");
  return version.empty() ? 13000 : std::stoi(version);
}

void init(unsigned flags) {
  if (flags != 0) refuse(CUDA_ERROR_INVALID_VALUE, "cuInit takes no flags");
  if (environment("LOSSRT_SIMULATOR_NO_DEVICE") == "1") refuse(CUDA_ERROR_NO_DEVICE);
  driver().initialised = true;
}

void get_version(int* version) { required(version) = driver_version(); }

void get_error_name(CUresult error, const char** name) {
#define LOSSRT_NAME(error) \
  case error: required(name) = #error; return
  switch (error) {
    LOSSRT_NAME(CUDA_SUCCESS);
    LOSSRT_NAME(CUDA_ERROR_INVALID_VALUE);
    LOSSRT_NAME(CUDA_ERROR_OUT_OF_MEMORY);
    LOSSRT_NAME(CUDA_ERROR_NOT_INITIALIZED);
    LOSSRT_NAME(CUDA_ERROR_NO_DEVICE);
    LOSSRT_NAME(CUDA_ERROR_INVALID_DEVICE);
    LOSSRT_NAME(CUDA_ERROR_INVALID_IMAGE);
    LOSSRT_NAME(CUDA_ERROR_INVALID_CONTEXT);
    LOSSRT_NAME(CUDA_ERROR_INVALID_HANDLE);
    LOSSRT_NAME(CUDA_ERROR_ILLEGAL_STATE);
    LOSSRT_NAME(CUDA_ERROR_NOT_FOUND);
    LOSSRT_NAME(CUDA_ERROR_NOT_SUPPORTED);
    LOSSRT_NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    LOSSRT_NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    LOSSRT_NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    LOSSRT_NAME(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    LOSSRT_NAME(CUDA_ERROR_INVALID_CLUSTER_SIZE);
    default: required(name) = nullptr; refuse(CUDA_ERROR_INVALID_VALUE);
  }
#undef LOSSRT_NAME
}

std::vector<Symbol> all_symbols() {
  std::vector<Symbol> symbols{
      LOSSRT_SYMBOL_BEFORE_INIT(cuInit, 2000, init),
      LOSSRT_SYMBOL_BEFORE_INIT(cuDriverGetVersion, 2020, get_version),
      LOSSRT_SYMBOL_BEFORE_INIT(cuGetErrorName, 6000, get_error_name),
      LOSSRT_SYMBOL_BEFORE_INIT(cuGetErrorString, 6000, get_error_name),
  };
  for (const auto& group : {device_symbols(), context_symbols(), stream_symbols(), memory_symbols(),
                            kernel_symbols()}) {
    symbols.insert(symbols.end(), group.begin(), group.end());
  }
  return symbols;
}

// A version at which the real driver has another signature finds nothing, so a wrong pin shows.
void get_proc_address(const char* name, void** address, int version, cuuint64_t /*flags*/,
                      CUdriverProcAddressQueryResult* status) {
  static const auto& symbols = *new std::vector(all_symbols());
  required(name);
  required(address) = nullptr;
  if (version > driver_version()) refuse(CUDA_ERROR_INVALID_VALUE);
  auto result = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  for (const Symbol& symbol : symbols) {
    if (symbol.name != name || version >= symbol.until) continue;
    if (version < symbol.since) {
      result = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    } else {
      result = CU_GET_PROC_ADDRESS_SUCCESS;
      *address = symbol.address;
    }
  }
  if (status != nullptr) *status = result;
}

}  // namespace

// Like the driver's other objects, never destroyed: it may be called while the process exits.
Driver& driver() {
  static Driver& instance = *[] {
    auto* const made = new Driver;
    made->order = order_from_environment();
    return made;
  }();
  return instance;
}

void refuse(CUresult result, std::string_view reason) {
  if (!reason.empty()) fmt::print(stderr, "simulator: call refused: {}\n", reason);
  throw Refusal{result};
}

Counts counts() {
  const std::scoped_lock lock(driver().mutex);
  return driver().counts;
}

std::vector<LaunchRecord> take_launches() {
  const std::scoped_lock lock(driver().mutex);
  const std::deque<LaunchRecord> launches = std::exchange(driver().launches, {});
  return {launches.begin(), launches.end()};
}

Order set_order(Order order) {
  const std::scoped_lock lock(driver().mutex);
  return std::exchange(driver().order, order);
}

}  // namespace lossrt::simulator

extern "C" __attribute__((visibility("default"))) CUresult
cuGetProcAddress_v2(const char* symbol, void** pfn, int cudaVersion, cuuint64_t flags,
                    CUdriverProcAddressQueryResult* symbolStatus) {
  using lossrt::simulator::call;
  using lossrt::simulator::get_proc_address;
  return call<get_proc_address, false>(symbol, pfn, cudaVersion, flags, symbolStatus);
}
