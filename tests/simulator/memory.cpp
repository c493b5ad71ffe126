// The driver calls on device memory, which is the host's heap under AddressSanitizer.
#include <fmt/core.h>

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

void copy_to_device(CUdeviceptr to, const void* from, std::size_t bytes) {
  enqueue(nullptr, [=] { std::memcpy(device_range(to, bytes), from, bytes); });
  synchronize_stream(nullptr);
}

void copy_to_host(void* to, CUdeviceptr from, std::size_t bytes) {
  enqueue(nullptr, [=] { std::memcpy(to, device_range(from, bytes), bytes); });
  synchronize_stream(nullptr);
}

void copy_on_device(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  enqueue(nullptr, [=] { std::memcpy(device_range(to, bytes), device_range(from, bytes), bytes); });
}

void fill(CUdeviceptr address, unsigned char value, std::size_t bytes) {
  enqueue(nullptr, [=] { std::memset(device_range(address, bytes), value, bytes); });
}

}  // namespace

std::vector<Symbol> memory_symbols() {
  return {
      LOSSRT_SYMBOL(cuMemAlloc, 3020, allocate),
      LOSSRT_SYMBOL(cuMemFree, 3020, deallocate),
      LOSSRT_SYMBOL(cuMemcpyHtoD, 3020, copy_to_device),
      LOSSRT_SYMBOL(cuMemcpyDtoH, 3020, copy_to_host),
      LOSSRT_SYMBOL(cuMemcpyDtoD, 3020, copy_on_device),
      LOSSRT_SYMBOL(cuMemsetD8, 3020, fill),
  };
}

}  // namespace lossrt::simulator
