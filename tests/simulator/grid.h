// Runs a kernel's grid, one cluster after another, and holds the state that its primitives share.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "kernels/hardware/entry.h"
#include "kernels/hardware/language.h"
#include "simulator/inspection.h"
#include "simulator/scheduler.h"
#include "simulator/shared_memory.h"

namespace lossrt::simulator {

// A fault in the kernel is reported on stderr and aborts the process, as a sanitizer's would.
// `turn` says how often the kernel has run, which is what the alternating order goes by.
void run_grid(const LaunchRecord& launch, const kernels::HostEntry& entry, const void* params,
              Order order, std::uint64_t turn);

[[noreturn]] void fault(std::string_view what);

struct Copy {
  void* shared;
  const void* global;
  std::uint32_t bytes;
};

struct CopyBarrierState {
  const void* address = nullptr;
  int arrivals = 0;
  int missing_arrivals = 0;
  std::uint32_t parity = 0;  // of the current phase
  bool is_reused = false;
  std::vector<Copy> copies;
  int missing_boxes = 0;                         // negative while the other block's are early
  std::deque<std::vector<std::uint16_t>> boxes;  // the sources of their copies
  std::vector<int> waiting_threads;
};

struct Block {
  SharedMemory shared;
  std::uint32_t index = 0;
  int live_threads = 0;
  int threads_at_sync = 0;
  int fenced_at_sync = 0;
  bool is_fenced = false;  // every thread was, at the last sync_block
  bool saw_cluster_start = false;
  std::vector<CopyBarrierState> copy_barriers;
};

// A tensor map's first words.
struct MappedMatrix {
  const std::uint16_t* data;
  std::int64_t rows, columns, stride;
};

struct PendingProduct {
  const void* left;
  const void* right;
  bool left_down, right_down;
  int width;
};

struct Warp {
  const char* primitive = nullptr;  // the one that the arrived lanes are in
  int arrived_lanes = 0;
  // A lane can offer its next value before the slowest has read the last, so two sets take turns.
  int turn = 0;
  std::array<std::array<std::uint32_t, kernels::kWarpSize>, 2> values{};
  std::array<void*, kernels::kWarpSize> fragments{};
  std::deque<PendingProduct> products;
};

struct Thread {
  Block* block = nullptr;
  int index = 0;                    // in the block
  std::int64_t awaited_phase = -1;  // of the cluster barrier, from arrival until the wait
  bool has_fenced = false;          // since its last sync_block
  std::vector<Copy> untied_copies;
};

struct Cluster {
  const LaunchRecord* launch = nullptr;
  const kernels::HostEntry* entry = nullptr;
  const void* params = nullptr;
  bool reverse = false;
  bool waited_for_previous_kernel = false;  // by any thread of the launch
  std::array<Block, 16> blocks;
  std::vector<Warp> warps;
  std::vector<Thread> threads;  // may be longer than this launch needs
  std::int64_t phase = 0;
  int arrived_threads = 0;
  std::vector<int> waiting_threads;
};

extern Cluster& cluster;

inline Thread& this_thread() { return cluster.threads[scheduler::current_thread()]; }
inline Block& this_block() { return *this_thread().block; }

}  // namespace lossrt::simulator
