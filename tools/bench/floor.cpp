// Counts a job's bytes and times the fastest of several plain kernels that move them.
#include "bench/floor.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "bench/timing.h"

namespace lossrt::tools {
namespace {

// Memory is fetched in lines, so a kernel cannot skip an ignored row that is shorter than one.
constexpr size_t kCacheLineBytes = 128;
constexpr int kTrialReplays = 3;

using Mover = std::function<void(const Traffic&)>;

// A block for every tile, or at most that many for each multiprocessor, which then loop.
template <int kUnroll, bool kStreamingStores>
Mover mover(const Rig& rig, int32_t lanes, int64_t blocks_per_multiprocessor = 0) {
  const int64_t most = blocks_per_multiprocessor > 0
                           ? blocks_per_multiprocessor * rig.device.info().multiprocessors
                           : INT32_MAX;
  return [&rig, lanes, most](const Traffic& traffic) {
    const int64_t tile = int64_t{lanes} * kUnroll;
    rig.launch({std::min((traffic.longest + tile - 1) / tile, most), lanes},
               MoveBytes<kUnroll, kStreamingStores>{traffic});
  };
}

std::vector<Mover> movers(const Rig& rig, bool writes) {
  std::vector<Mover> all = {mover<1, false>(rig, 256),  mover<2, false>(rig, 256),
                            mover<4, false>(rig, 256),  mover<8, false>(rig, 128),
                            mover<2, false>(rig, 1024), mover<4, false>(rig, 256, 4)};
  if (writes) {
    all.insert(all.end(),
               {mover<1, true>(rig, 256), mover<2, true>(rig, 256), mover<4, true>(rig, 256)});
  }
  return all;
}

// Of the input, or of a tensor like it.
size_t kept_bytes(const InputSets& inputs) {
  const Problem& problem = inputs.workload.problem;
  const size_t bytes = inputs.layout.input.bytes;
  const bool skips_rows = problem.class_stride() == 1 && bytes / problem.terms() >= kCacheLineBytes;
  return skips_rows ? std::llround(static_cast<double>(bytes) * inputs.kept_share) : bytes;
}

int64_t vectors(size_t bytes) {
  return static_cast<int64_t>((bytes + sizeof(Vector) - 1) / sizeof(Vector));
}

}  // namespace

Floor measure_floor(const InputSets& inputs, int32_t pass, int replays) {
  const SetLayout& layout = inputs.layout;
  const size_t input_bytes = kept_bytes(inputs);
  const size_t other_bytes =
      (inputs.workload.problem.is_divergence() ? input_bytes : layout.targets.bytes) +
      layout.weights.bytes + layout.row_mask.bytes;
  const size_t gradient_bytes = layout.gradient.bytes + layout.targets_gradient.bytes;
  Floor floor;
  floor.bytes_read = input_bytes + other_bytes;
  floor.bytes_written = (pass == LOSSRT_PASS_FORWARD ? 0 : gradient_bytes) + layout.entropy.bytes +
                        layout.argmax.bytes;

  const auto time_us = [&](const Mover& move, int repeats) {
    return time_call_us(inputs, repeats, [&](int set) {
      Traffic traffic{reinterpret_cast<const Vector*>(inputs.at(layout.input, set)),
                      reinterpret_cast<const Vector*>(inputs.at(layout.targets, set)),
                      reinterpret_cast<Vector*>(inputs.at(layout.gradient, set)),
                      vectors(input_bytes),
                      vectors(other_bytes),
                      vectors(floor.bytes_written),
                      0};
      traffic.longest =
          std::max({traffic.input_count, traffic.targets_count, traffic.output_count});
      move(traffic);
    });
  };
  const std::vector<Mover> all = movers(inputs.rig, pass != LOSSRT_PASS_FORWARD);
  std::vector<double> trials(all.size());
  std::ranges::transform(all, trials.begin(),
                         [&](const Mover& move) { return time_us(move, kTrialReplays); });
  // Timed afresh, since the least of several noisy figures is biased low.
  floor.time_us = time_us(all[std::ranges::min_element(trials) - trials.begin()], replays);
  return floor;
}

}  // namespace lossrt::tools
