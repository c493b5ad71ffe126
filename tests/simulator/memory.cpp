// The driver calls on device memory, which is the host's heap under AddressSanitizer.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "simulator/devices.h"
#include "simulator/driver.h"
#include "simulator/shared_memory.h"

namespace lossrt::simulator {
namespace {

constexpr std::align_val_t kAlignment{256};

struct Allocation {
  std::size_t bytes;
  int device;
};

auto& allocations = *new std::map<CUdeviceptr, Allocation>;
std::array<std::size_t, kDeviceCount> used_bytes;

void* device_range(CUdeviceptr address, std::size_t bytes) {
  if (auto after = allocations.upper_bound(address); after != allocations.begin()) {
    const auto& [start, allocation] = *--after;
    if (bytes <= allocation.bytes && address - start <= allocation.bytes - bytes) {
      return reinterpret_cast<void*>(address);
    }
  }
  refuse(CUDA_ERROR_INVALID_VALUE,
         fmt::format("{} bytes at {:#x} are not inside one allocation", bytes, address));
}

void get_info(std::size_t* free_bytes, std::size_t* total_bytes) {
  required(free_bytes) = Device::kMemoryBytes - used_bytes[current_context().device];
  required(total_bytes) = Device::kMemoryBytes;
}

void allocate(CUdeviceptr* address, std::size_t bytes) {
  const int device = current_context().device;
  required(address);
  require_no_barring_capture();
  if (bytes == 0) refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of 0 bytes");
  if (bytes > Device::kMemoryBytes - used_bytes[device]) refuse(CUDA_ERROR_OUT_OF_MEMORY);
  void* const memory = std::memset(operator new(bytes, kAlignment), kUnwrittenByte, bytes);
  *address = reinterpret_cast<CUdeviceptr>(memory);
  allocations[*address] = {bytes, device};
  used_bytes[device] += bytes;
  ++driver().counts.allocations;
}

void deallocate(CUdeviceptr address) {
  if (address == 0) return;
  require_no_barring_capture();
  const auto node = allocations.extract(address);
  if (node.empty()) refuse(CUDA_ERROR_INVALID_VALUE, "the freed address is not an allocation");
  used_bytes[node.mapped().device] -= node.mapped().bytes;
  operator delete(reinterpret_cast<void*>(address), kAlignment);
  ++driver().counts.frees;
}

void copy_to_device_async(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  if (bytes == 0) return;
  enqueue(stream, [=] { std::memcpy(device_range(to, bytes), from, bytes); });
}

void copy_to_host_async(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  if (bytes == 0) return;
  enqueue(stream, [=] { std::memcpy(to, device_range(from, bytes), bytes); });
}

void copy_on_device_async(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  if (bytes == 0) return;
  enqueue(stream, [=] { std::memcpy(device_range(to, bytes), device_range(from, bytes), bytes); });
}

void copy_to_device(CUdeviceptr to, const void* from, std::size_t bytes) {
  copy_to_device_async(to, from, bytes, nullptr);
  synchronize_stream(nullptr);
}

void copy_to_host(void* to, CUdeviceptr from, std::size_t bytes) {
  copy_to_host_async(to, from, bytes, nullptr);
  synchronize_stream(nullptr);
}

void copy_on_device(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  copy_on_device_async(to, from, bytes, nullptr);
}

template <class T>
void fill_async(CUdeviceptr address, T value, std::size_t count, CUstream stream) {
  if (address % sizeof(T) != 0) refuse(CUDA_ERROR_INVALID_VALUE, "a misaligned fill");
  if (count == 0) return;
  enqueue(stream, [=] {
    std::fill_n(static_cast<T*>(device_range(address, count * sizeof(T))), count, value);
  });
}

template <class T>
void fill(CUdeviceptr address, T value, std::size_t count) {
  fill_async(address, value, count, nullptr);
}

}  // namespace

std::vector<Symbol> memory_symbols() {
  return {
      LOSSRT_SYMBOL(cuMemGetInfo, 3020, get_info),
      LOSSRT_SYMBOL(cuMemAlloc, 3020, allocate),
      LOSSRT_SYMBOL(cuMemFree, 3020, deallocate),
      LOSSRT_SYMBOL(cuMemcpyHtoD, 3020, copy_to_device),
      LOSSRT_SYMBOL(cuMemcpyDtoH, 3020, copy_to_host),
      LOSSRT_SYMBOL(cuMemcpyDtoD, 3020, copy_on_device),
      LOSSRT_SYMBOL(cuMemcpyHtoDAsync, 3020, copy_to_device_async),
      LOSSRT_SYMBOL(cuMemcpyDtoHAsync, 3020, copy_to_host_async),
      LOSSRT_SYMBOL(cuMemcpyDtoDAsync, 3020, copy_on_device_async),
      LOSSRT_SYMBOL(cuMemsetD8, 3020, fill<unsigned char>),
      LOSSRT_SYMBOL(cuMemsetD16, 3020, fill<unsigned short>),
      LOSSRT_SYMBOL(cuMemsetD32, 3020, fill<unsigned>),
      LOSSRT_SYMBOL(cuMemsetD8Async, 3020, fill_async<unsigned char>),
      LOSSRT_SYMBOL(cuMemsetD16Async, 3020, fill_async<unsigned short>),
      LOSSRT_SYMBOL(cuMemsetD32Async, 3020, fill_async<unsigned>),
  };
}

}  // namespace lossrt::simulator
