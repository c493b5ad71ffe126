// Answers the driver's queries for a few described GPUs, and lets every other call succeed.
#include "null_driver.h"

#include <cuda.h>

#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "cuda/cublaslt_api.h"
#include "require.h"

namespace lossrt::fuzz {
namespace {

struct Gpu {
  int architecture;
  int multiprocessors;
  unsigned shared_bytes;
  unsigned cluster_blocks;
};

// A GPU's address is its context.
std::array<Gpu, kNullGpus> gpus{
    {{90, 132, 227 << 10, 16}, {80, 108, 163 << 10, 1}, {120, 2, 99 << 10, 8}}};
std::vector<Gpu*> current;
int64_t launch_count = 0;

// Takes any arguments, since the caller cleans up after a call.
CUresult succeed() { return CUDA_SUCCESS; }

template <typename Value>
CUresult answer(Value* result, auto value) {
  *result = static_cast<Value>(value);
  return CUDA_SUCCESS;
}

CUresult attribute(int* value, CUdevice_attribute which, CUdevice device) {
  const Gpu& gpu = gpus.at(device);
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return answer(value, gpu.architecture / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return answer(value, gpu.architecture % 10);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return answer(value, gpu.multiprocessors);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return answer(value, gpu.shared_bytes);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
      return answer(value, gpu.shared_bytes + 1024);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

unsigned cluster_blocks(const CUlaunchConfig& config) {
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    if (config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      return config.attrs[i].value.clusterDim.x;
    }
  }
  return 1;
}

CUresult active_clusters(int* count, CUfunction /*kernel*/, const CUlaunchConfig* config) {
  return answer(count, cluster_blocks(*config) <= current.back()->cluster_blocks);
}

CUresult launch(const CUlaunchConfig* config) {
  require(!current.empty(), "a launch has a current context");
  const Gpu& gpu = *current.back();
  const unsigned cluster = cluster_blocks(*config);
  require(config->gridDimX >= 1 && config->gridDimX <= INT32_MAX,
          "a grid has 1 to 2^31 - 1 blocks");
  require(config->blockDimX >= 1 && config->blockDimX <= 1024, "a block has 1 to 1024 threads");
  require(config->sharedMemBytes <= gpu.shared_bytes, "a block's shared memory fits");
  require(cluster <= gpu.cluster_blocks && config->gridDimX % cluster == 0,
          "a cluster fits, and divides its grid");
  ++launch_count;
  return CUDA_SUCCESS;
}

CUresult push(Gpu* gpu) {
  current.push_back(gpu);
  return CUDA_SUCCESS;
}

CUresult pop() {
  current.pop_back();
  return CUDA_SUCCESS;
}

void* address(auto call) { return reinterpret_cast<void*>(+call); }

void* find(std::string_view name) {
  static const std::map<std::string_view, void*> calls = {
      {"cuDriverGetVersion", address([](int* version) { return answer(version, 13000); })},
      {"cuDeviceGetCount", address([](int* count) { return answer(count, kNullGpus); })},
      {"cuDeviceGet", address(answer<CUdevice, int>)},
      {"cuDeviceGetAttribute", address(attribute)},
      {"cuDevicePrimaryCtxRetain",
       address([](Gpu** gpu, CUdevice i) { return answer(gpu, &gpus.at(i)); })},
      {"cuCtxPushCurrent", address(push)},
      {"cuCtxPopCurrent", address(pop)},
      {"cuCtxGetDevice",
       address([](CUdevice* i) { return answer(i, current.back() - gpus.data()); })},
      {"cuKernelGetFunction", address([](void** kernel) { return answer(kernel, &gpus); })},
      {"cuOccupancyMaxActiveClusters", address(active_clusters)},
      {"cuLaunchKernelEx", address(launch)},
      {"cuMemAlloc", address([](CUdeviceptr* memory) { return answer(memory, 1ULL << 62); })},
      {"cuEventElapsedTime", address([](float* milliseconds) { return answer(milliseconds, 1); })}};
  const auto found = calls.find(name);
  return found == calls.end() ? address(succeed) : found->second;
}

}  // namespace

int64_t launches() { return launch_count; }

}  // namespace lossrt::fuzz

CUresult cuGetProcAddress(const char* symbol, void** pfn, int /*version*/, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*status*/) {
  *pfn = lossrt::fuzz::find(symbol);
  return CUDA_SUCCESS;
}

// The same library stands in for cuBLASLt.
#define LOSSRT_DEFINE(name, ...)        \
  extern "C" int32_t cublasLt##name() { \
    ++lossrt::fuzz::launch_count;       \
    return lossrt::cuda::lt::kSuccess;  \
  }
LOSSRT_CUBLASLT_CALLS(LOSSRT_DEFINE)
