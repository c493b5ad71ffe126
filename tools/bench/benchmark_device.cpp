// Loads and launches the benchmark's own kernels.
#include "bench/benchmark_device.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "device/driver.h"

namespace lossrt::tools {

std::string_view embedded_file(std::string_view name);

namespace {

constexpr int32_t kLanes = 256;
constexpr int64_t kBlocksPerMultiprocessor = 8;
// Twice the largest L2 cache of the supported GPUs.
constexpr size_t kBallastBytes = size_t{256} << 20;

}  // namespace

BenchmarkDevice::BenchmarkDevice(const Device& on, size_t arena_bytes)
    : device(on), stream(on), arena(on, arena_bytes) {
  const Grid largest = grid_for(INT32_MAX);
  partials_ = Buffer(device, largest.blocks * largest.lanes * sizeof(double));
  if (!device.is_cuda()) return;

  ballast_ = Buffer(device, kBallastBytes);
  ballast_.fill(0);
  const CurrentContext current(device.cuda_context());
  CUmodule module = nullptr;
  LOSSRT_CUDA(cuModuleLoadData, 2000)(&module, embedded_file("bench.fatbin").data());
  module_ = {module, [](void* loaded) {
               LOSSRT_CUDA(cuModuleUnload, 2000).unchecked(static_cast<CUmodule>(loaded));
             }};
#define LOSSRT_LOAD(name, ...) \
  LOSSRT_CUDA(cuModuleGetFunction, 2000)(&functions_[#name], module, #name);
  LOSSRT_BENCH_KERNELS(LOSSRT_LOAD)
#undef LOSSRT_LOAD
}

Grid BenchmarkDevice::grid_for(int64_t count) const {
  if (!device.is_cuda()) return {1, 1};
  return {std::min(count / kLanes + 1, kBlocksPerMultiprocessor * device.info().multiprocessors),
          kLanes};
}

void BenchmarkDevice::evict_cache() const {
  if (!device.is_cuda()) return;
  auto* const ballast = reinterpret_cast<Vector*>(ballast_.data());
  constexpr int64_t kCount = kBallastBytes / sizeof(Vector);
  launch(grid_for(kCount), MoveBytes<4, false>{{ballast, nullptr, ballast, kCount, 0, 0, kCount}});
}

void BenchmarkDevice::launch_bare(CUfunc_st* kernel, Grid grid, void* body, bool overlaps) const {
  CUlaunchAttribute overlap{};
  overlap.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  overlap.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config{};
  config.gridDimX = grid.blocks;
  config.blockDimX = grid.lanes;
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.hStream = static_cast<CUstream>(stream.get());
  config.attrs = &overlap;
  config.numAttrs = overlaps && device.info().architecture >= 90 ? 1 : 0;
  LOSSRT_CUDA(cuLaunchKernelEx, 11060)(&config, kernel, &body, nullptr);
}

double BenchmarkDevice::add_partials(int64_t count) const {
  std::vector<double> partials(count);
  partials_.download(std::as_writable_bytes(std::span(partials)));
  return static_cast<double>(std::accumulate(partials.begin(), partials.end(), 0.0L));
}

}  // namespace lossrt::tools
