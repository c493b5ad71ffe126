// The driver calls that describe devices.
#include "simulator/devices.h"

#include <fmt/core.h>

#include <cstdio>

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

int attribute_of(const Device& device, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return device.architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return device.architecture % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return Device::kMultiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return device.max_shared_bytes();
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return device.shared_bytes_per_multiprocessor;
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
      LOSSRT_SYMBOL(cuDeviceGetAttribute, 2000, get_attribute),
  };
}

}  // namespace lossrt::simulator
