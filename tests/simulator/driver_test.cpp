// The simulated driver refuses what the real one refuses, and keeps true records.
#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "kernels/hardware/entry.h"
#include "kernels/hardware/primitives.h"
#include "simulator/client.h"

namespace lossrt::simulator {
namespace {

void wait_and_meet(const Buffers& /*buffers*/) {
  kernels::wait_for_previous_kernel();
  kernels::sync_block();
}

CUstream create_stream() {
  CUstream stream = nullptr;
  ok(DRIVER(cuStreamCreate, 2000)(&stream, CU_STREAM_DEFAULT));
  return stream;
}

TEST(Driver, GivesASymbolOnlyAtVersionsWithItsSignature) {
  EXPECT_NE(find_symbol("cuStreamGetCtx", 9020), nullptr);
  EXPECT_EQ(find_symbol("cuStreamGetCtx", 12050), nullptr);
  EXPECT_EQ(find_symbol("cuMemAlloc", 2000), nullptr);
  EXPECT_EQ(find_symbol("cuNoSuchCall", 12000), nullptr);
}

TEST(Driver, RefusesGarbageImagesAndUnknownKernels) {
  const Client client;
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  EXPECT_EQ(
      DRIVER(cuLibraryLoadData, 12000)(&library, "x", nullptr, nullptr, 0, nullptr, nullptr, 0),
      CUDA_ERROR_INVALID_IMAGE);
  for (const char* name : {"no_such_kernel", "malloc"}) {
    EXPECT_EQ(DRIVER(cuLibraryGetKernel, 12000)(&kernel, client.library(), name),
              CUDA_ERROR_NOT_FOUND);
  }
}

TEST(Launch, StaysWithinTheKernelsThreadsAndSharedMemory) {
  const Client client(kBlackwell);
  CUfunction function = client.function("idle");
  const auto allow = [&](int bytes) {
    return DRIVER(cuFuncSetAttribute, 9000)(function,
                                            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  };
  ok(launch(function, {.threads = 128, .shared_bytes = 48 * 1024}));
  EXPECT_EQ(launch(function, {.blocks = 0}), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(function, {.threads = 160}), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch(function, {.shared_bytes = 48 * 1024 + 1}), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(allow(99 * 1024 + 1), CUDA_ERROR_INVALID_VALUE);
  ok(allow(99 * 1024));
  ok(launch(function, {.shared_bytes = 99 * 1024}));
}

TEST(Launch, NeedsAClusterThatDividesTheGridAndIsAllowed) {
  for (const int device : {kHopper, kBlackwell}) {
    const Client client(device);
    CUfunction function = client.function("idle");
    EXPECT_EQ(launch(function, {.blocks = 3, .cluster = 2}), CUDA_ERROR_INVALID_CLUSTER_SIZE);
    EXPECT_EQ(launch(function, {.blocks = 16, .cluster = 16}), CUDA_ERROR_INVALID_CLUSTER_SIZE);
    ok(DRIVER(cuFuncSetAttribute, 9000)(function,
                                        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    EXPECT_EQ(launch(function, {.blocks = 16, .cluster = 16}),
              device == kHopper ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CLUSTER_SIZE);
  }
}

TEST(Launch, HasNoClustersOrDependenceOnAnOlderDevice) {
  const Client client(kAmpere);
  CUfunction function = client.function("idle");
  EXPECT_EQ(launch(function, {.blocks = 2, .cluster = 2}), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(launch(function, {.dependent = true}), CUDA_ERROR_NOT_SUPPORTED);
}

TEST(Launch, NeedsTheFunctionsContextInTheStream) {
  const Client first;
  CUfunction function = first.function("idle");
  CUstream stream = create_stream();
  std::jthread([&] { EXPECT_EQ(launch(function, {}), CUDA_ERROR_INVALID_CONTEXT); }).join();
  const Client second;
  EXPECT_EQ(launch(function, {}), CUDA_ERROR_INVALID_HANDLE);
  ok(launch(function, {.stream = stream}));
  ok(DRIVER(cuStreamDestroy, 4000)(stream));
  EXPECT_EQ(launch(function, {.stream = stream}), CUDA_ERROR_INVALID_HANDLE);
}

TEST(Memory, IsAlignedAndCopiedOnlyWithinAnAllocation) {
  const Client client;
  CUdeviceptr memory = 0;
  std::array<unsigned, 3> words{};
  ok(DRIVER(cuMemAlloc, 3020)(&memory, 8));
  EXPECT_EQ(memory % 256, 0U);
  ok(DRIVER(cuMemsetD8, 3020)(memory + 4, 7, 4));
  ok(DRIVER(cuMemcpyDtoH, 3020)(words.data(), memory, 8));
  EXPECT_EQ(words, (std::array<unsigned, 3>{0xffffffff, 0x07070707, 0}));
  EXPECT_EQ(DRIVER(cuMemcpyHtoD, 3020)(memory, words.data(), 9), CUDA_ERROR_INVALID_VALUE);
  ok(DRIVER(cuMemFree, 3020)(memory));
  EXPECT_EQ(DRIVER(cuMemFree, 3020)(memory), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(DRIVER(cuMemAlloc, 3020)(&memory, std::size_t{1} << 40), CUDA_ERROR_OUT_OF_MEMORY);
}

TEST(Capture, IsSpoiltByAllocationSynchronisationOrTheLegacyStream) {
  const Client client;
  CUstream stream = create_stream();
  CUdeviceptr memory = 0;
  const auto expect_spoilt = [&](CUresult expected, auto call) {
    CUgraph graph = nullptr;
    ok(DRIVER(cuStreamBeginCapture, 10010)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_EQ(call(), expected);
    EXPECT_EQ(DRIVER(cuStreamEndCapture, 10000)(stream, &graph),
              CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  };
  constexpr CUresult kUnsupported = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  expect_spoilt(kUnsupported, [&] { return DRIVER(cuMemAlloc, 3020)(&memory, 8); });
  expect_spoilt(kUnsupported, [&] { return DRIVER(cuStreamSynchronize, 2000)(stream); });
  expect_spoilt(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                [&] { return launch(client.function("idle"), {}); });
}

TEST(Capture, LetsARelaxedThreadAllocate) {
  const Client client;
  CUstream stream = create_stream();
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  CUdeviceptr memory = 0;
  CUgraph graph = nullptr;
  ok(DRIVER(cuStreamBeginCapture, 10010)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  ok(DRIVER(cuThreadExchangeStreamCaptureMode, 10010)(&mode));
  ok(DRIVER(cuMemAlloc, 3020)(&memory, 8));
  ok(DRIVER(cuMemFree, 3020)(memory));
  ok(DRIVER(cuThreadExchangeStreamCaptureMode, 10010)(&mode));
  ok(DRIVER(cuStreamEndCapture, 10000)(stream, &graph));
}

TEST(Inspection, RecordsLaunchesAndCountsALazyLoadOnce) {
  const Client client(kBlackwell);
  CUfunction function = client.function("idle");
  take_launches();
  Counts expected = counts();
  ok(launch(function, {}));
  ok(launch(function,
            {.blocks = 4, .threads = 96, .shared_bytes = 16, .cluster = 2, .dependent = true}));
  ok(DRIVER(cuStreamSynchronize, 2000)(nullptr));
  expected.launches += 2;
  ++expected.loads;
  ++expected.synchronizations;
  EXPECT_EQ(counts(), expected);
  const std::vector<LaunchRecord> launches = take_launches();
  ASSERT_EQ(launches.size(), 2U);
  EXPECT_EQ(launches[1], (LaunchRecord{"idle", kBlackwell, 4, 96, 2, 16, true}));
}

}  // namespace

LOSSRT_KERNEL(idle, Buffers, 128, 1, wait_and_meet)

}  // namespace lossrt::simulator
