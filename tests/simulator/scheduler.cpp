// The runnable set, and the pool of fibers that threads borrow while they live.
#include "simulator/scheduler.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <string_view>
#include <vector>

#include "kernels/hardware/language.h"
#include "simulator/fiber.h"

namespace lossrt::simulator::scheduler {
namespace {

using kernels::kWarpSize;

constexpr int kNone = -1;
constexpr std::uint32_t kAllLanes = ~0U;

struct Thread {
  Fiber* fiber = nullptr;  // null before the thread starts and after it exits
  const char* waits_in = nullptr;
};

struct State {
  void (*body)() = nullptr;
  void (*on_deadlock)() = nullptr;
  bool reverse = false;
  bool deadlocked = false;
  int live_threads = 0;
  std::vector<Thread> threads;
  std::vector<std::uint32_t> runnable;  // a lane mask for each warp, in running order
  int first_runnable = 0;               // no earlier mask has a bit set
  std::vector<Fiber*> idle_fibers;
  Fiber host;
};

// Never destroyed: a driver may be called while the process exits.
State& state = *new State;
int current = kNone;

// Maps a thread's index to its place in the running order, and back.
int place(int thread) {
  return state.reverse ? static_cast<int>(state.threads.size()) - 1 - thread : thread;
}

int take_runnable_thread() {
  const int warps = static_cast<int>(state.runnable.size());
  for (int& warp = state.first_runnable; warp < warps; ++warp) {
    if (std::uint32_t& lanes = state.runnable[warp]; lanes != 0) {
      const int lane = std::countr_zero(lanes);
      lanes &= lanes - 1;
      return place(warp * kWarpSize + lane);
    }
  }
  if (state.live_threads == 0) return kNone;
  state.deadlocked = true;
  const auto waiting =
      std::ranges::find_if(state.threads, [](const Thread& t) { return t.fiber != nullptr; });
  return static_cast<int>(waiting - state.threads.begin());
}

void run_threads();

Fiber& borrow_fiber() {
  if (state.idle_fibers.empty()) return *new Fiber(run_threads);
  Fiber* const fiber = state.idle_fibers.back();
  state.idle_fibers.pop_back();
  return *fiber;
}

void run_next_thread(Fiber& from) {
  current = take_runnable_thread();
  Fiber* to = &state.host;
  if (current != kNone) {
    Thread& thread = state.threads[current];
    if (thread.fiber == nullptr) thread.fiber = &borrow_fiber();
    to = thread.fiber;
  }
  if (to != &from) from.switch_to(*to);
}

// A thread that has not started borrows the fiber that was returned last, so a kernel with no
// barrier runs on one stack with no switch.
void run_threads() {
  for (;;) {
    state.body();
    Fiber* const fiber = state.threads[current].fiber;
    state.threads[current] = {};
    --state.live_threads;
    state.idle_fibers.push_back(fiber);
    run_next_thread(*fiber);
  }
}

}  // namespace

void run(int threads, bool reverse, void (*body)(), void (*on_deadlock)()) {
  state.body = body;
  state.on_deadlock = on_deadlock;
  state.reverse = reverse;
  state.live_threads = threads;
  state.threads.resize(threads);
  state.runnable.assign(threads / kWarpSize, kAllLanes);
  state.first_runnable = 0;
  run_next_thread(state.host);
}

int current_thread() { return current; }

void wait(const char* primitive) {
  Thread& thread = state.threads[current];
  thread.waits_in = primitive;
  run_next_thread(*thread.fiber);
  if (state.deadlocked) state.on_deadlock();
}

void wake_thread(int thread) {
  const int warp = place(thread) / kWarpSize;
  state.runnable[warp] |= 1U << place(thread) % kWarpSize;
  state.first_runnable = std::min(state.first_runnable, warp);
}

void wake_warps(int first_warp, int warps) {
  for (int index = first_warp; index < first_warp + warps; ++index) {
    const int warp = place(index * kWarpSize) / kWarpSize;
    state.runnable[warp] = kAllLanes;
    state.first_runnable = std::min(state.first_runnable, warp);
  }
}

std::string describe_threads(int block_threads) {
  const auto status = [](int thread) -> std::string_view {
    const char* const primitive = state.threads[thread].waits_in;
    return primitive != nullptr ? primitive : "exited";
  };
  std::string lines;
  const int threads = static_cast<int>(state.threads.size());
  for (int first = 0, end = 1; first < threads; ++end) {
    if (end % block_threads != 0 && status(end) == status(first)) continue;
    lines += fmt::format("\n  rank {}, threads {}-{}: {}", first / block_threads,
                         first % block_threads, (end - 1) % block_threads, status(first));
    first = end;
  }
  return lines;
}

}  // namespace lossrt::simulator::scheduler
