// The simulator exposes each kind of unsound kernel. The library's own kernels are the sound ones.
#include <gtest/gtest.h>

#include <vector>

#include "kernels/hardware/entry.h"
#include "kernels/hardware/primitives.h"
#include "simulator/client.h"

namespace lossrt::simulator {
namespace {

using namespace kernels;  // NOLINT(google-build-using-namespace): the tests' bodies are kernels
using Words = std::vector<u32>;
using Body = void (*)(const Buffers&);

constexpr u32 kUnwritten = 0xffffffff;

Body test_body = nullptr;

u32* shared_words() { return reinterpret_cast<u32*>(shared_memory()); }

// Lies after the 256 bytes that copies fill.
constexpr Shape kCopyShape{.shared_bytes = 264};
CopyBarrier* barrier() { return reinterpret_cast<CopyBarrier*>(shared_memory() + 256); }

void set_up_barrier(int arrivals) {
  if (thread_index() == 0) barrier_init(barrier(), arrivals);
  sync_block();
}

void start_bulk_copy(const u32* source, u32 bytes = 256) {
  set_up_barrier(1);
  if (thread_index() != 0) return;
  copy_bulk(shared_memory(), source, bytes, barrier());
  barrier_arrive(barrier());
}

void sync_cluster() {
  cluster_arrive();
  cluster_wait();
}

// The input has 128 words, and the output has a word for each thread.
Words run(Order order, const Shape& shape, Body body, int device = kHopper) {
  const Client client(device);
  const Words input(128, 1);
  Words output(std::size_t{shape.blocks} * shape.threads);
  test_body = body;
  const Order previous = set_order(order);
  ok(launch(client.function("run_test_body"), shape, {input.data(), output.data()}));
  set_order(previous);
  return output;
}

void emit(const Buffers& buffers, u32 value) {
  buffers.output[block_index() * block_threads() + thread_index()] = value;
}

void expect_output(const Words& expected, const Shape& shape, Body body) {
  EXPECT_EQ(run(Order::kForward, shape, body), expected);
  EXPECT_EQ(run(Order::kReverse, shape, body), expected);
}

void expect_fault(const char* report, const Shape& shape, Body body, Order order = Order::kForward,
                  int device = kHopper) {
  EXPECT_DEATH(run(order, shape, body, device), report);
}

// The second warp reads what the first writes; the shuffle would hide that in lockstep.
void read_without_barrier(const Buffers& buffers) {
  if (thread_index() == 0) shared_words()[0] = 7;
  shuffle_xor(0, 1);
  emit(buffers, shared_words()[0]);
}

TEST(MissingBarrier, MakesTheResultDependOnTheOrder) {
  EXPECT_EQ(run(Order::kForward, {.shared_bytes = 4}, read_without_barrier)[32], 7U);
  EXPECT_EQ(run(Order::kReverse, {.shared_bytes = 4}, read_without_barrier)[32], kUnwritten);
}

TEST(MissingBarrier, ShowsInOneOfTwoBlocksOrTwoLaunches) {
  const Words blocks =
      run(Order::kAlternating, {.blocks = 2, .shared_bytes = 4}, read_without_barrier);
  EXPECT_NE(blocks[32], blocks[64 + 32]);
  EXPECT_NE(run(Order::kAlternating, {.shared_bytes = 4}, read_without_barrier),
            run(Order::kAlternating, {.shared_bytes = 4}, read_without_barrier));
}

TEST(MissingBarrier, ACopysDestinationIsNaNUntilTheWait) {
  expect_output(Words(64, kUnwritten), kCopyShape, [](const Buffers& buffers) {
    shared_words()[thread_index()] = 0;
    start_bulk_copy(buffers.input);
    sync_block();
    emit(buffers, shared_words()[thread_index()]);
    sync_block();
    barrier_wait(barrier(), 0);
  });
}

TEST(FaultDeathTest, ABlockBarrierThatSomeThreadsSkip) {
  expect_fault("deadlock.*threads 0-39: sync_block.*threads 40-63: exited", {}, [](const Buffers&) {
    if (thread_index() < 40) sync_block();
  });
}

TEST(FaultDeathTest, ACopyBarrierThatLacksAnArrival) {
  expect_fault("deadlock.*threads 0-63: barrier_wait", kCopyShape, [](const Buffers&) {
    set_up_barrier(65);
    barrier_arrive(barrier());
    barrier_wait(barrier(), 0);
  });
}

TEST(FaultDeathTest, LanesInDifferentWarpPrimitives) {
  expect_fault("divergent warp", {}, [](const Buffers&) {
    if (thread_index() == 3) sync_warp();
    ballot(true);
  });
}

TEST(FaultDeathTest, SharedMemoryBeyondTheLaunchsSize) {
  expect_fault("byte 252 of 252 bytes of shared memory", {.shared_bytes = 252},
               [](const Buffers&) { shared_words()[thread_index()] = 0; });
  expect_fault("outside the block's 264 bytes", kCopyShape,
               [](const Buffers& buffers) { start_bulk_copy(buffers.input, 272); });
}

TEST(FaultDeathTest, GlobalMemoryBeyondABuffer) {
  expect_fault("copy_bulk: 256 bytes .* out of bounds", kCopyShape,
               [](const Buffers& buffers) { start_bulk_copy(buffers.input + 68); });
  expect_fault("store_streaming: .* out of bounds", {}, [](const Buffers& buffers) {
    store_streaming(reinterpret_cast<Bytes16*>(buffers.output + 64), {});
  });
}

TEST(FaultDeathTest, MisalignedCopiesAndVectors) {
  expect_fault("copy_bulk: .* not aligned", kCopyShape,
               [](const Buffers& buffers) { start_bulk_copy(buffers.input + 1); });
  expect_fault("multiple of 16", kCopyShape,
               [](const Buffers& buffers) { start_bulk_copy(buffers.input, 24); });
  expect_fault("copy_vector: .* not aligned", kCopyShape,
               [](const Buffers& buffers) { copy_vector(shared_words() + 2, buffers.input); });
  expect_fault("store_streaming: .* not aligned", {}, [](const Buffers& buffers) {
    store_streaming(reinterpret_cast<Bytes16*>(buffers.output + 2), {});
  });
  expect_fault("misaligned address", kCopyShape, [](const Buffers& buffers) {
    emit(buffers, reinterpret_cast<const Bytes16*>(shared_words() + 1)->word[0]);
  });
}

TEST(FaultDeathTest, ExitWithCopiesInFlight) {
  expect_fault("block exits with copies in flight", kCopyShape,
               [](const Buffers& buffers) { start_bulk_copy(buffers.input); });
  expect_fault("tied to no barrier", kCopyShape,
               [](const Buffers& buffers) { copy_vector(shared_memory(), buffers.input); });
}

TEST(FaultDeathTest, AWriteUnderACopyInFlight) {
  expect_fault("written with a copy to them in flight", kCopyShape, [](const Buffers& buffers) {
    start_bulk_copy(buffers.input);
    shared_words()[63] = 0;
    barrier_wait(barrier(), 0);
  });
}

TEST(FaultDeathTest, ARefillThatOnlyTheCopyingThreadFences) {
  expect_fault("copy_bulk: no fence", kCopyShape, [](const Buffers& buffers) {
    start_bulk_copy(buffers.input);
    barrier_wait(barrier(), 0);
    emit(buffers, shared_words()[thread_index()]);
    if (thread_index() == 0) fence_before_bulk_copies();
    sync_block();
    if (thread_index() == 0) copy_bulk(shared_memory(), buffers.input, 256, barrier());
  });
}

TEST(FaultDeathTest, ACopyBarrierUsedBeforeItsInitialisationIsSeen) {
  const Body body = [](const Buffers&) {
    if (thread_index() == 0) barrier_init(barrier(), block_threads());
    barrier_arrive(barrier());
  };
  expect_fault("not initialised", kCopyShape, body, Order::kReverse);
}

void send_to(int rank) {
  send_word(shared_words(), 1, reinterpret_cast<CopyBarrier*>(shared_words() + 2), rank);
}

TEST(FaultDeathTest, TheSharedMemoryOfABlockThatMayNotBeThere) {
  constexpr Shape kPair{.blocks = 2, .shared_bytes = 16, .cluster = 2};
  expect_fault("no barrier has shown that rank 1 has started", kPair,
               [](const Buffers&) { send_to(1); });
  expect_fault("rank 0 has exited", kPair, [](const Buffers&) {
    sync_cluster();
    if (block_index() == 1) send_to(0);
  });
  expect_fault("rank 1 does not expect this", kPair, [](const Buffers&) {
    sync_cluster();
    send_to(1);
    sync_cluster();
  });
}

TEST(FaultDeathTest, ClusterArrivalsAndWaitsOutOfStep) {
  expect_fault("has not arrived", {}, [](const Buffers&) { cluster_wait(); });
  expect_fault("had no cluster_wait", {}, [](const Buffers&) {
    cluster_arrive();
    cluster_arrive();
  });
}

TEST(FaultDeathTest, HopperPrimitivesOnAnOlderDevice) {
  expect_fault(
      "cluster_arrive needs sm_90", {}, [](const Buffers&) { sync_cluster(); }, Order::kForward,
      kAmpere);
  expect_fault(
      "copy_bulk needs sm_90", kCopyShape,
      [](const Buffers& buffers) { start_bulk_copy(buffers.input); }, Order::kForward, kAmpere);
}

TEST(FaultDeathTest, ADependentLaunchThatNeverWaits) {
  expect_output(Words(64), {.dependent = true}, [](const Buffers&) { wait_for_previous_kernel(); });
  expect_fault("never called wait_for_previous_kernel", {.dependent = true}, [](const Buffers&) {});
}

}  // namespace

LOSSRT_KERNEL(run_test_body, Buffers, 1024, 1, test_body)

}  // namespace lossrt::simulator
