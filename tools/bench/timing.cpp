// Sizes, captures and replays the timed graph.
#include "bench/timing.h"

#include <algorithm>

namespace lossrt::tools {
namespace {

// A replay reads about this much, so that the few microseconds between replays are lost in it.
constexpr size_t kBytesPerReplay = 2'000'000'000;
constexpr size_t kFewestCalls = 4;
constexpr size_t kMostCalls = 200;

int calls_per_replay(const InputSets& inputs) {
  if (!inputs.bench.device.is_cuda()) return 1;
  const SetLayout& layout = inputs.layout;
  const auto calls =
      static_cast<int>(std::clamp(kBytesPerReplay / layout.main_bytes(), kFewestCalls, kMostCalls));
  return (calls + layout.sets - 1) / layout.sets * layout.sets;
}

}  // namespace

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

double time_call_us(const InputSets& inputs, int replays, const std::function<void(int)>& call) {
  const Stream& stream = inputs.bench.stream;
  const int calls = calls_per_replay(inputs);
  const Graph graph(stream, [&] {
    for (int i = 0; i < calls; ++i) call(i % inputs.layout.sets);
  });
  inputs.bench.evict_cache();
  // The first replay warms up, and lets the host queue the others ahead of the device.
  std::vector<double> times = stream.time_us(replays + 1, [&] { graph.launch(stream); });
  times.erase(times.begin());
  return median(times) / calls;
}

}  // namespace lossrt::tools
