// Timing by events around replays of a captured graph.
#include "cuda/stopwatch.h"

#include <algorithm>
#include <array>

namespace lossrt::cuda {
namespace {

constexpr double kReplayMicroseconds = 500;  // long enough to dwarf the events' resolution
constexpr int kMostCallsPerReplay = 20;

Owned<CUevent> make_event() {
  CUevent event = nullptr;
  check(driver().EventCreate(&event, CU_EVENT_DEFAULT), "cuEventCreate");
  return {event, driver().EventDestroy};
}

Owned<CUgraphExec> capture(CUstream stream, const std::function<void()>& work) {
  check(driver().StreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
        "cuStreamBeginCapture");
  CUgraph graph = nullptr;
  try {
    work();
  } catch (...) {
    if (driver().StreamEndCapture(stream, &graph) == CUDA_SUCCESS) driver().GraphDestroy(graph);
    throw;
  }
  check(driver().StreamEndCapture(stream, &graph), "cuStreamEndCapture");
  const Owned<CUgraph> owner(graph, driver().GraphDestroy);
  CUgraphExec executable = nullptr;
  check(driver().GraphInstantiateWithFlags(&executable, graph, 0), "cuGraphInstantiate");
  return {executable, driver().GraphExecDestroy};
}

}  // namespace

Owned<void*> allocate(size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes != 0) check(driver().MemAlloc(&address, bytes), "cuMemAlloc");
  return {reinterpret_cast<void*>(address), [address](void*) { driver().MemFree(address); }};
}

Stopwatch::Stopwatch(CUstream earlier) : start_(make_event()), stop_(make_event()) {
  check(driver().StreamSynchronize(earlier), "cuStreamSynchronize");
  CUstream stream = nullptr;
  check(driver().StreamCreate(&stream, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
  stream_ = {stream, driver().StreamDestroy};
}

double Stopwatch::elapsed(const std::function<void()>& work) const {
  check(driver().EventRecord(start_.get(), stream_.get()), "cuEventRecord");
  work();
  check(driver().EventRecord(stop_.get(), stream_.get()), "cuEventRecord");
  check(driver().StreamSynchronize(stream_.get()), "cuStreamSynchronize");
  float milliseconds = 0;
  check(driver().EventElapsedTime(&milliseconds, start_.get(), stop_.get()), "cuEventElapsedTime");
  return 1000.0 * milliseconds;
}

double Stopwatch::time(const std::function<void(CUstream)>& enqueue, double hopeless) const {
  const double once = elapsed([&] { enqueue(stream_.get()); });
  if (once > hopeless) return once;
  const int calls =
      static_cast<int>(std::clamp<double>(kReplayMicroseconds / once, 1, kMostCallsPerReplay));
  const Owned<CUgraphExec> graph = capture(stream_.get(), [&] {
    for (int call = 0; call < calls; ++call) enqueue(stream_.get());
  });
  std::array<double, 7> times{};
  for (double& time : times) {
    time =
        elapsed([&] { check(driver().GraphLaunch(graph.get(), stream_.get()), "cuGraphLaunch"); });
  }
  std::ranges::sort(times);
  return times[times.size() / 2] / calls;
}

}  // namespace lossrt::cuda
