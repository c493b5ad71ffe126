// Runs a cluster's threads as fibers, always the first runnable one in a fixed order. One warp
// thus gets as far ahead of the others as the barriers allow, which is what shows a missing one.
#pragma once

#include <cstdint>
#include <string>

namespace lossrt::simulator::scheduler {

// Calls `body` once for each of `threads` threads, a whole number of warps, and returns when all
// have. If all that remain are waiting, calls `on_deadlock` on the stack of one of them.
void run(int threads, bool reverse, void (*body)(), void (*on_deadlock)());

// The running thread's index in the cluster, or -1 outside run().
int current_thread();

// Suspends the running thread, until it is woken and is the first runnable one. A thread that
// completes a barrier wakes itself with the rest, and so takes its turn among them.
void wait(const char* primitive);

// Each of the woken threads is waiting, or is about to.
void wake_thread(int thread);
void wake_warps(int first_warp, int warps);

// A line for each run of threads that wait in the same primitive or have exited.
std::string describe_threads(int block_threads);

}  // namespace lossrt::simulator::scheduler
