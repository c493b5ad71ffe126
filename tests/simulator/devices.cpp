// The driver calls that describe devices.
#include "simulator/devices.h"

#include <fmt/core.h>

#include <cstdio>

#include "kernels/hardware/language.h"
#include "simulator/driver.h"

namespace lossrt::simulator {
namespace {

void get_count(int* count) { required(count) = kDeviceCount; }

void get(CUdevice* device, int ordinal) {
  device_at(ordinal);
  required(device) = ordinal;
}

void get_name(char* name, int capacity, CUdevice device) {
  if (capacity <= 0) refuse(CUDA_ERROR_INVALID_VALUE, "no room for the device's name");
  std::snprintf(&required(name), capacity, "%s", device_at(device).name);
}

void get_total_memory(std::size_t* bytes, CUdevice device) {
  device_at(device);
  required(bytes) = Device::kMemoryBytes;
}

int attribute_of(const Device& device, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return device.architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return device.architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return Device::kMultiprocessors;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return kernels::kWarpSize;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT_MAX;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return Device::kMaxBlockThreads;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
      return device.threads_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return device.blocks_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 64 * 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return Device::kDefaultSharedBytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return device.max_shared_bytes();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return device.shared_bytes_per_multiprocessor;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return Device::kReservedSharedBytes;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return device.has_sm_90() ? 1 : 0;
    // Small, so that a benchmark which outgrows the cache stays quick.
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 64 * 1024;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1'000'000;  // kHz
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 64;
    default:
      refuse(CUDA_ERROR_INVALID_VALUE,
             fmt::format("device attribute {} is not simulated", static_cast<int>(attribute)));
  }
}

void get_attribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  required(value) = attribute_of(device_at(device), attribute);
}

}  // namespace

const Device& device_at(int ordinal) {
  if (ordinal < 0 || ordinal >= kDeviceCount) refuse(CUDA_ERROR_INVALID_DEVICE);
  return kDevices[ordinal];
}

std::vector<Symbol> device_symbols() {
  return {
      LOSSRT_SYMBOL(cuDeviceGetCount, 2000, get_count),
      LOSSRT_SYMBOL(cuDeviceGet, 2000, get),
      LOSSRT_SYMBOL(cuDeviceGetName, 2000, get_name),
      LOSSRT_SYMBOL(cuDeviceTotalMem, 3020, get_total_memory),
      LOSSRT_SYMBOL(cuDeviceGetAttribute, 2000, get_attribute),
  };
}

}  // namespace lossrt::simulator
