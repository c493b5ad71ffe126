// What a test that links the simulated driver can ask of it, beside the CUDA driver API.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace lossrt::simulator {

// Device ordinals.
constexpr int kHopper = 0;     // sm_90, 227 KB of shared memory a block, clusters of up to 16
constexpr int kAmpere = 1;     // sm_80, 163 KB, no clusters and no dependent launch
constexpr int kBlackwell = 2;  // sm_120, 99 KB, clusters of up to 8
constexpr int kDeviceCount = 3;

// Calls that succeeded, on all threads, since the process began.
struct Counts {
  std::int64_t launches = 0;  // a captured kernel counts each time that its graph runs
  std::int64_t allocations = 0;
  std::int64_t frees = 0;
  std::int64_t loads = 0;  // of a library, or of a kernel into a context, lazy ones included
  std::int64_t synchronizations = 0;  // of a context, stream or event, and blocking copies

  bool operator==(const Counts&) const = default;
};

Counts counts();

struct LaunchRecord {
  std::string kernel;
  int device = 0;
  std::uint32_t grid_blocks = 0;
  int block_threads = 0;
  int cluster_blocks = 1;
  int shared_bytes = 0;
  bool dependent = false;  // had the programmatic dependent launch attribute

  bool operator==(const LaunchRecord&) const = default;
};

// The kernels that ran since the last call, oldest first. Only the latest 4096 are kept.
std::vector<LaunchRecord> take_launches();

// Which of a cluster's threads runs when several could, and which cluster of a grid runs first.
// The order starts as LOSSRT_SIMULATOR_ORDER gives it: alternating, forward or reverse.
enum class Order : std::uint8_t { kAlternating, kForward, kReverse };

// Returns the order that held before.
Order set_order(Order order);

}  // namespace lossrt::simulator
#pragma GCC visibility pop
