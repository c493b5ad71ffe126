// Starts and retires a grid's blocks, and says where a fault happened.
#include "simulator/grid.h"

#include <fmt/core.h>
#include <sanitizer/asan_interface.h>

#include <cstdio>
#include <cstdlib>

namespace lossrt::simulator {

// Never destroyed: a driver may be called while the process exits.
Cluster& cluster = *new Cluster;

namespace {

void print_position() {
  const LaunchRecord& launch = *cluster.launch;
  fmt::print(stderr,
             "  in {}: {} blocks of {} threads, clusters of {}, {} shared bytes, device {}\n",
             launch.kernel, launch.grid_blocks, launch.block_threads, launch.cluster_blocks,
             launch.shared_bytes, launch.device);
  if (scheduler::current_thread() < 0) return;
  fmt::print(stderr, "  at block {}, thread {}, in {} order\n", this_block().index,
             this_thread().index, cluster.reverse ? "reverse" : "forward");
}

void explain_sanitizer_report(const char* /*report*/) {
  if (scheduler::current_thread() < 0) return;
  const void* const address = __asan_get_report_address();
  std::string what = "a bad memory access";
  for (const Block& block : cluster.blocks) {
    if (!block.shared.is_near(address)) continue;
    what =
        block.live_threads == 0
            ? fmt::format("access to the shared memory of block {}, which has exited", block.index)
            : fmt::format("access at byte {} of {} bytes of shared memory",
                          block.shared.offset_of(address), block.shared.size());
  }
  fmt::print(stderr, "simulator: {}\n", what);
  print_position();
}

void report_deadlock() {
  fault("deadlock: no thread can run" + scheduler::describe_threads(cluster.launch->block_threads));
}

void run_thread() {
  cluster.entry->run_thread(cluster.params);
  if (!this_thread().untied_copies.empty()) {
    fault("a thread exits with copies in flight that are tied to no barrier");
  }
  Block& block = this_block();
  if (--block.live_threads > 0) return;
  for (const CopyBarrierState& barrier : block.copy_barriers) {
    if (!barrier.copies.empty()) fault("a block exits with copies in flight");
  }
  block.shared.close();
}

void run_cluster(std::uint32_t first_block) {
  const LaunchRecord& launch = *cluster.launch;
  for (int rank = 0; rank < launch.cluster_blocks; ++rank) {
    Block& block = cluster.blocks[rank];
    block.shared.open(launch.shared_bytes);
    block.index = first_block + rank;
    block.live_threads = launch.block_threads;
    block.saw_cluster_start = false;
    block.copy_barriers.clear();
    for (int index = 0; index < launch.block_threads; ++index) {
      Thread& thread = cluster.threads[rank * launch.block_threads + index];
      thread.block = &block;
      thread.index = index;
      thread.awaited_phase = -1;
    }
  }
  cluster.arrived_threads = 0;
  scheduler::run(launch.cluster_blocks * launch.block_threads, cluster.reverse, run_thread,
                 report_deadlock);
}

}  // namespace

void run_grid(const LaunchRecord& launch, const kernels::HostEntry& entry, const void* params,
              Order order, std::uint64_t turn) {
  __asan_set_error_report_callback(explain_sanitizer_report);
  cluster.launch = &launch;
  cluster.entry = &entry;
  cluster.params = params;
  cluster.waited_for_previous_kernel = false;
  const auto threads = static_cast<std::size_t>(launch.cluster_blocks) * launch.block_threads;
  if (cluster.threads.size() < threads) {
    cluster.threads.resize(threads);
    cluster.warps.resize(threads / kernels::kWarpSize);
  }

  const auto is_reversed = [order](std::uint64_t count) {
    return order == Order::kAlternating ? count % 2 == 1 : order == Order::kReverse;
  };
  const std::uint32_t clusters = launch.grid_blocks / launch.cluster_blocks;
  for (std::uint32_t step = 0; step < clusters; ++step) {
    const std::uint32_t index = is_reversed(turn) ? clusters - 1 - step : step;
    cluster.reverse = is_reversed(turn + index);
    run_cluster(index * launch.cluster_blocks);
  }
  if (launch.dependent && !cluster.waited_for_previous_kernel) {
    fault("a dependent launch never called wait_for_previous_kernel");
  }
}

void fault(std::string_view what) {
  fmt::print(stderr, "simulator: {}\n", what);
  print_position();
  __sanitizer_print_stack_trace();
  std::abort();
}

}  // namespace lossrt::simulator
