// What all measurements share: a stream, one arena, and the benchmark's own kernels.
#pragma once

#include <map>
#include <string_view>

#include "bench/kernel_bodies.h"
#include "device/device.h"

struct CUfunc_st;

namespace lossrt::tools {

template <typename Body>
inline constexpr std::string_view kKernelName;
#define LOSSRT_NAME(name, ...) \
  template <>                  \
  inline constexpr std::string_view kKernelName<__VA_ARGS__> = #name;
LOSSRT_BENCH_KERNELS(LOSSRT_NAME)
#undef LOSSRT_NAME

struct Grid {
  int64_t blocks;
  int32_t lanes;
};

class BenchmarkDevice {
 public:
  BenchmarkDevice(const Device& on, size_t arena_bytes);

  template <typename Body>
  [[nodiscard]] CUfunc_st* function() const {
    return functions_.at(kKernelName<Body>);
  }

  template <typename Body>
  void launch(Grid grid, Body body) const {
    if (!device.is_cuda()) return body(Thread{});
    const CurrentContext current(device.cuda_context());
    launch_bare(function<Body>(), grid, &body, false);
  }
  // The context must be current. With `overlaps`, it is launched as lossrt's own kernels are.
  void launch_bare(CUfunc_st* kernel, Grid grid, void* body, bool overlaps) const;

  // A grid whose threads loop over `count` items.
  [[nodiscard]] Grid grid_for(int64_t count) const;

  // Launches a body that leaves one partial sum a thread, and adds those up.
  template <typename Body>
  double sum(int64_t count, Body body) const {
    const Grid grid = grid_for(count);
    body.partials = reinterpret_cast<double*>(partials_.data());
    launch(grid, body);
    return add_partials(grid.blocks * grid.lanes);
  }

  // Fills the GPU's cache with data that no measured kernel reads.
  void evict_cache() const;

  const Device& device;
  Stream stream;
  Buffer arena;

 private:
  [[nodiscard]] double add_partials(int64_t count) const;

  OwnedHandle module_;
  std::map<std::string_view, CUfunc_st*> functions_;
  Buffer partials_;
  Buffer ballast_;
};

}  // namespace lossrt::tools
