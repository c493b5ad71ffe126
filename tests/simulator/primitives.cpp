// The kernels' primitives on fibers. Each checks the rules that its header states.
#pragma GCC visibility push(default)
#include "kernels/hardware/primitives.h"

#include "kernels/hardware/tensor_cores.h"
#pragma GCC visibility pop

#include <fmt/core.h>
#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "simulator/devices.h"
#include "simulator/grid.h"
#include "simulator/scheduler.h"

namespace lossrt::kernels {
namespace {

using simulator::Block;
using simulator::cluster;
using simulator::Copy;
using simulator::CopyBarrierState;
using simulator::fault;
using simulator::this_block;
using simulator::this_thread;
namespace scheduler = simulator::scheduler;

void require_sm_90(const char* primitive) {
  if (!simulator::kDevices[cluster.launch->device].has_sm_90()) {
    fault(fmt::format("{} needs sm_90", primitive));
  }
}

void require_aligned(const char* primitive, const void* address, u32 alignment = kVectorBytes) {
  if (misalignment(address, alignment) != 0) {
    fault(fmt::format("{}: {} is not aligned to {} bytes", primitive, address, alignment));
  }
}

void require_shared(const char* primitive, const void* address, u32 bytes) {
  const simulator::SharedMemory& shared = this_block().shared;
  if (!shared.holds(address, bytes)) {
    fault(fmt::format("{}: {} bytes at offset {} are outside the block's {} bytes of shared memory",
                      primitive, bytes, shared.offset_of(address), shared.size()));
  }
}

void require_global(const char* primitive, const void* address, u32 bytes) {
  if (this_block().shared.is_near(address)) {
    fault(fmt::format("{}: {} is shared memory, not global", primitive, address));
  }
  if (void* const bad = __asan_region_is_poisoned(const_cast<void*>(address), bytes)) {
    __asan_describe_address(bad);
    fault(fmt::format("{}: {} bytes at {} are out of bounds", primitive, bytes, address));
  }
}

void wake_all(std::vector<int>& threads) {
  for (const int thread : threads) scheduler::wake_thread(thread);
  threads.clear();
}

// Waits for the whole warp, and returns the value that each lane gave.
const std::array<u32, kWarpSize>& meet_warp(const char* primitive, u32 value) {
  const int thread = scheduler::current_thread();
  simulator::Warp& warp = cluster.warps[thread / kWarpSize];
  if (warp.arrived_lanes > 0 && warp.primitive != primitive) {
    fault(fmt::format("divergent warp: {} meets {}", primitive, warp.primitive));
  }
  warp.primitive = primitive;
  auto& values = warp.values[warp.turn];
  values[thread % kWarpSize] = value;
  if (++warp.arrived_lanes == kWarpSize) {
    warp.arrived_lanes = 0;
    warp.turn ^= 1;
    scheduler::wake_warps(thread / kWarpSize, 1);
  }
  scheduler::wait(primitive);
  return values;
}

// An initialised CopyBarrier holds this plus its index among the block's barriers.
constexpr u64 kBarrierTag = 0x7ff8'ba44'7fc0'0000;

CopyBarrierState& state_of(const char* primitive, const CopyBarrier* barrier) {
  require_shared(primitive, barrier, sizeof *barrier);
  std::vector<CopyBarrierState>& states = this_block().copy_barriers;
  const u64 index = barrier->state - kBarrierTag;
  if (index >= states.size() || states[index].address != barrier) {
    fault(fmt::format("{}: the barrier is not initialised, or was overwritten", primitive));
  }
  return states[index];
}

// Between a phase's last arrival and the wait for it, the hardware may be in either phase.
CopyBarrierState& open_phase_of(const char* primitive, const CopyBarrier* barrier) {
  CopyBarrierState& state = state_of(primitive, barrier);
  if (state.missing_arrivals == 0) {
    fault(fmt::format("{}: the phase has all its arrivals, and no thread has waited for its copies",
                      primitive));
  }
  return state;
}

Copy issue_copy(const char* primitive, void* shared, const void* global, u32 bytes) {
  if (bytes == 0 || bytes % kVectorBytes != 0) {
    fault(fmt::format("{}: {} bytes is not a positive multiple of 16", primitive, bytes));
  }
  require_aligned(primitive, shared);
  require_aligned(primitive, global);
  require_shared(primitive, shared, bytes);
  require_global(primitive, global, bytes);
  std::memset(shared, simulator::kUnwrittenByte, bytes);
  return {shared, global, bytes};
}

// Copies land as late as they may, and only then read their source.
void land(std::vector<Copy>& copies) {
  for (const Copy& copy : copies) {
    const auto* const bytes = static_cast<const u8*>(copy.shared);
    if (bytes[0] != simulator::kUnwrittenByte ||
        std::memcmp(bytes, bytes + 1, copy.bytes - 1) != 0) {
      fault(
          fmt::format("the {} bytes at shared offset {} were written with a copy to them in flight",
                      copy.bytes, this_block().shared.offset_of(bytes)));
    }
    std::memcpy(copy.shared, copy.global, copy.bytes);
  }
  copies.clear();
}

void end_phase(CopyBarrierState& state) {
  land(state.copies);
  state.boxes.clear();
  state.missing_arrivals = state.arrivals;
  state.parity ^= 1;
  state.is_reused = true;
}

bool is_complete(const CopyBarrierState& state) {
  return state.missing_arrivals == 0 && state.missing_boxes == 0;
}

void wake_if_complete(CopyBarrierState& state) {
  if (!is_complete(state)) return;
  if (state.copies.empty()) end_phase(state);
  wake_all(state.waiting_threads);
}

// The same shared address in block `rank`, which must be running.
template <class T>
T* in_block(const char* primitive, int rank, T* here) {
  require_sm_90(primitive);
  require_shared(primitive, here, sizeof *here);
  if (rank < 0 || rank >= cluster.launch->cluster_blocks) {
    fault(fmt::format("{}: rank {} is outside the cluster", primitive, rank));
  }
  const Block& own = this_block();
  Block& other = cluster.blocks[rank];
  if (&other != &own && !own.saw_cluster_start) {
    fault(fmt::format("{}: no barrier has shown that rank {} has started", primitive, rank));
  }
  if (other.live_threads == 0) fault(fmt::format("{}: rank {} has exited", primitive, rank));
  return reinterpret_cast<T*>(other.shared.data() + own.shared.offset_of(here));
}

CopyBarrierState& open_phase_in(const char* primitive, int rank, CopyBarrier* barrier) {
  const CopyBarrier* const there = in_block(primitive, rank, barrier);
  std::vector<CopyBarrierState>& states = cluster.blocks[rank].copy_barriers;
  const auto state = std::ranges::find(states, there, &CopyBarrierState::address);
  if (state == states.end() || is_complete(*state)) {
    fault(fmt::format("{}: rank {} does not expect this", primitive, rank));
  }
  return *state;
}

}  // namespace

int thread_index() { return this_thread().index; }
int block_threads() { return cluster.launch->block_threads; }
u32 block_index() { return this_block().index; }
u32 grid_blocks() { return cluster.launch->grid_blocks; }
u8* shared_memory() { return this_block().shared.data(); }

u32 shuffle_xor(u32 value, int lane_mask) {
  if (lane_mask < 0 || lane_mask >= kWarpSize) {
    fault(fmt::format("shuffle_xor: lane mask {} is outside the warp", lane_mask));
  }
  const int lane = scheduler::current_thread() % kWarpSize;
  return meet_warp(__func__, value)[lane ^ lane_mask];
}

u32 ballot(bool vote) {
  const u32 bit = static_cast<u32>(vote) << scheduler::current_thread() % kWarpSize;
  u32 votes = 0;
  for (const u32 lane_bit : meet_warp(__func__, bit)) votes |= lane_bit;
  return votes;
}

void sync_warp() { meet_warp(__func__, 0); }

void sync_block() {
  Block& block = this_block();
  if (std::exchange(this_thread().has_fenced, false)) ++block.fenced_at_sync;
  if (++block.threads_at_sync == block_threads()) {
    block.is_fenced = std::exchange(block.fenced_at_sync, 0) == block_threads();
    block.threads_at_sync = 0;
    const int first_thread = scheduler::current_thread() - thread_index();
    scheduler::wake_warps(first_thread / kWarpSize, block_threads() / kWarpSize);
  }
  scheduler::wait(__func__);
}

void cluster_arrive() {
  require_sm_90(__func__);
  simulator::Thread& thread = this_thread();
  if (thread.awaited_phase >= 0) fault("cluster_arrive: the last arrival had no cluster_wait");
  thread.awaited_phase = cluster.phase;
  if (++cluster.arrived_threads == cluster.launch->cluster_blocks * block_threads()) {
    cluster.arrived_threads = 0;
    ++cluster.phase;
    wake_all(cluster.waiting_threads);
  }
}

void cluster_wait() {
  require_sm_90(__func__);
  simulator::Thread& thread = this_thread();
  if (thread.awaited_phase < 0) fault("cluster_wait: the thread has not arrived");
  if (thread.awaited_phase == cluster.phase) {
    cluster.waiting_threads.push_back(scheduler::current_thread());
  } else {
    scheduler::wake_thread(scheduler::current_thread());
  }
  scheduler::wait(__func__);
  thread.awaited_phase = -1;
  thread.block->saw_cluster_start = true;
}

void barrier_init(CopyBarrier* barrier, int arrivals) {
  require_aligned(__func__, barrier, alignof(CopyBarrier));
  require_shared(__func__, barrier, sizeof *barrier);
  if (arrivals < 1 || arrivals >= 1 << 20) {
    fault(fmt::format("barrier_init: {} arrivals are out of range", arrivals));
  }
  std::vector<CopyBarrierState>& states = this_block().copy_barriers;
  auto state = std::ranges::find(states, barrier, &CopyBarrierState::address);
  if (state == states.end()) state = states.emplace(state);
  if (!state->copies.empty() || !state->waiting_threads.empty()) {
    fault("barrier_init: the barrier is in use");
  }
  state->address = barrier;
  state->arrivals = state->missing_arrivals = arrivals;
  state->parity = 0;
  barrier->state = kBarrierTag + (state - states.begin());
}

void barrier_arrive(CopyBarrier* barrier) {
  CopyBarrierState& state = open_phase_of(__func__, barrier);
  --state.missing_arrivals;
  wake_if_complete(state);
}

// Each word counts as one more arrival, so a block must expect its words before any is sent.
void barrier_arrive_expecting(CopyBarrier* barrier, int words) {
  require_sm_90(__func__);
  open_phase_of(__func__, barrier).missing_arrivals += words;
  barrier_arrive(barrier);
}

void send_word(u32* shared, u32 word, CopyBarrier* barrier, int rank) {
  u32* const there = in_block(__func__, rank, shared);
  CopyBarrierState& state = open_phase_in(__func__, rank, barrier);
  if (state.parity != 0) fault(fmt::format("send_word: rank {} does not expect this", rank));
  std::memcpy(there, &word, sizeof word);
  --state.missing_arrivals;
  wake_if_complete(state);
}

void barrier_arrive_in(CopyBarrier* barrier, int rank) {
  CopyBarrierState& state = open_phase_in(__func__, rank, barrier);
  --state.missing_arrivals;
  wake_if_complete(state);
}

void barrier_arrive_expecting_boxes(CopyBarrier* barrier, int boxes) {
  open_phase_of(__func__, barrier).missing_boxes += boxes;
  barrier_arrive(barrier);
}

void copy_box(Box* box, const TensorMap& map, int row, int column, CopyBarrier* barrier,
              bool to_pair) {
  require_aligned(__func__, box, alignof(Box));
  simulator::MappedMatrix matrix{};
  std::memcpy(&matrix, &map, sizeof matrix);
  std::vector<u16> elements(std::size(box->elements));
  const i64 width = std::min<i64>(matrix.columns - column, Box::kSide);
  for (int i = 0; i < Box::kSide && row + i < matrix.rows && width > 0; ++i) {
    const u16* const from = matrix.data + ((row + i) * matrix.stride) + column;
    require_global(__func__, from, width * sizeof(u16));
    for (int j = 0; j < width; ++j) elements[Box::place(i, j)] = from[j];
  }
  const int own = static_cast<int>(&this_block() - cluster.blocks.data());
  for (int rank = to_pair ? 0 : own; rank <= (to_pair ? 1 : own); ++rank) {
    CopyBarrierState& state = open_phase_in(__func__, rank, barrier);
    void* const there = in_block(__func__, rank, box);
    std::memset(there, simulator::kUnwrittenByte, sizeof *box);
    state.copies.push_back({there, state.boxes.emplace_back(elements).data(), sizeof *box});
    --state.missing_boxes;
    wake_if_complete(state);
  }
}

void barrier_wait(CopyBarrier* barrier, u32 parity) {
  if (parity > 1) fault(fmt::format("barrier_wait: parity {} is neither 0 nor 1", parity));
  for (;;) {
    CopyBarrierState& state = state_of(__func__, barrier);
    if (state.parity != parity) return;
    if (is_complete(state)) {
      end_phase(state);
      scheduler::wake_thread(scheduler::current_thread());
    } else {
      state.waiting_threads.push_back(scheduler::current_thread());
    }
    scheduler::wait(__func__);
  }
}

void copy_bulk(void* shared, const void* global, u32 bytes, CopyBarrier* barrier,
               bool /*last_use*/) {
  require_sm_90(__func__);
  CopyBarrierState& state = open_phase_of(__func__, barrier);
  if (state.is_reused && !this_block().is_fenced) {
    fault("copy_bulk: no fence in every thread, and a sync_block, came before this refill");
  }
  state.copies.push_back(issue_copy(__func__, shared, global, bytes));
}

void copy_vector(void* shared, const void* global) {
  this_thread().untied_copies.push_back(issue_copy(__func__, shared, global, kVectorBytes));
}

void tie_vector_copies(CopyBarrier* barrier) {
  std::vector<Copy>& tied = open_phase_of(__func__, barrier).copies;
  std::vector<Copy>& untied = this_thread().untied_copies;
  tied.insert(tied.end(), untied.begin(), untied.end());
  untied.clear();
}

void wait_for_vector_copies() { land(this_thread().untied_copies); }

void fence_before_bulk_copies() { this_thread().has_fenced = true; }

void store_streaming(Bytes16* global, Bytes16 value) {
  require_aligned(__func__, global);
  require_global(__func__, global, sizeof *global);
  *global = value;
}

void let_next_kernel_start() {}

void wait_for_previous_kernel() { cluster.waited_for_previous_kernel = true; }

}  // namespace lossrt::kernels
