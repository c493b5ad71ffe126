// Counts a job's bytes and times the fastest of several plain kernels that move them.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#include "bench/baselines.h"

namespace lossrt::tools {
namespace {

// Memory is fetched in lines, so a kernel cannot skip an ignored row that is shorter than one.
constexpr size_t kCacheLineBytes = 128;
constexpr int kTrialReplays = 3;

using Mover = std::function<void(const Traffic&)>;

// A block for every tile, or at most that many for each multiprocessor, which then loop.
template <int kUnroll, bool kStreamingStores>
Mover mover(const BenchmarkDevice& bench, int32_t lanes, int64_t blocks_per_multiprocessor = 0) {
  const int64_t most = blocks_per_multiprocessor > 0
                           ? blocks_per_multiprocessor * bench.device.info().multiprocessors
                           : INT32_MAX;
  return [&bench, lanes, most](const Traffic& traffic) {
    const int64_t tile = int64_t{lanes} * kUnroll;
    bench.launch({std::min((traffic.longest + tile - 1) / tile, most), lanes},
                 MoveBytes<kUnroll, kStreamingStores>{traffic});
  };
}

// Each of the context's threads takes a share of each stream, a page of each at a time. Here the C
// library's loops are the plain kernels: they have the CPU's widest vectors.
void move_on_host(const Traffic& traffic, int64_t threads) {
  constexpr int64_t kPiece = 4096 / sizeof(Vector);
  const auto move = [&](int64_t thread) {
    std::array<Vector, kPiece> cached{};
    for (int64_t first = traffic.longest * thread / threads,
                 end = traffic.longest * (thread + 1) / threads;
         first < end; first += kPiece) {
      const auto bytes = [&](int64_t count) {
        return std::clamp<int64_t>(std::min(count, end) - first, 0, kPiece) * sizeof(Vector);
      };
      const auto copy = [&](Vector* to, const Vector* from, size_t count) {
        std::memcpy(to, from, count);
        asm volatile("" : : "r"(to) : "memory");
      };
      if (first < traffic.targets_count)
        copy(cached.data(), traffic.targets + first, bytes(traffic.targets_count));
      if (first < std::min(traffic.input_count, traffic.output_count) &&
          bytes(traffic.input_count) == bytes(traffic.output_count)) {
        copy(traffic.output + first, traffic.input + first, bytes(traffic.input_count));
        continue;
      }
      if (first < traffic.input_count)
        copy(cached.data(), traffic.input + first, bytes(traffic.input_count));
      if (first < traffic.output_count)
        copy(traffic.output + first, cached.data(), bytes(traffic.output_count));
    }
  };
  std::vector<std::jthread> others;
  for (int64_t thread = 1; thread < threads; ++thread) others.emplace_back(move, thread);
  move(0);
}

std::vector<Mover> movers(const BenchmarkDevice& bench, bool writes) {
  if (!bench.device.is_cuda()) {
    const int64_t threads = bench.device.info().threads;
    return {[threads](const Traffic& traffic) { move_on_host(traffic, threads); },
            [](const Traffic& traffic) { move_on_host(traffic, 1); }};
  }
  std::vector<Mover> all = {mover<1, false>(bench, 256),  mover<2, false>(bench, 256),
                            mover<4, false>(bench, 256),  mover<8, false>(bench, 128),
                            mover<2, false>(bench, 1024), mover<4, false>(bench, 256, 4)};
  if (writes) {
    all.insert(all.end(), {mover<1, true>(bench, 256), mover<2, true>(bench, 256),
                           mover<4, true>(bench, 256)});
  }
  return all;
}

size_t bytes_to_read(const InputSets& inputs, const Region& region) {
  const Case& problem = inputs.problem;
  // Only the start of a row's labels is needed.
  if (region.operand->name == "labels")
    return std::min<size_t>(region.bytes, problem.terms() * kCacheLineBytes);
  const bool skips_rows = problem.axes_of(*region.operand) == Axes::kElements &&
                          problem.descriptor.integer("layout") == LOSSRT_LAYOUT_CLASSES_LAST &&
                          region.bytes / problem.terms() >= kCacheLineBytes;
  return skips_rows ? std::llround(static_cast<double>(region.bytes) * inputs.kept_share)
                    : region.bytes;
}

int64_t vectors(size_t bytes) {
  return static_cast<int64_t>((bytes + sizeof(Vector) - 1) / sizeof(Vector));
}

}  // namespace

Floor measure_floor(const InputSets& inputs, int32_t pass, int replays) {
  const std::vector<Region>& regions = inputs.layout.regions;
  Floor floor;
  for (const Region& region : regions) {
    const bool unwritten = pass == LOSSRT_PASS_FORWARD && is_gradient(region.operand->name);
    if (region.shared || unwritten || region.operand->axes == Axes::kLoss) continue;
    if (region.written) {
      floor.bytes_written += region.bytes;
    } else {
      floor.bytes_read += bytes_to_read(inputs, region);
    }
  }
  const size_t input_bytes = bytes_to_read(inputs, regions[0]);
  const Region& first_output = *std::ranges::find(regions, true, &Region::written);

  const auto call_of = [&](const Mover& move) {
    return [&](int set) {
      Traffic traffic{reinterpret_cast<const Vector*>(inputs.at(regions[0], set)),
                      reinterpret_cast<const Vector*>(inputs.at(regions[1], set)),
                      reinterpret_cast<Vector*>(inputs.at(first_output, set)),
                      vectors(input_bytes),
                      vectors(floor.bytes_read - input_bytes),
                      vectors(floor.bytes_written),
                      0};
      traffic.longest =
          std::max({traffic.input_count, traffic.targets_count, traffic.output_count});
      move(traffic);
    };
  };
  const std::vector<Mover> all = movers(inputs.bench, pass != LOSSRT_PASS_FORWARD);
  std::vector<double> trials(all.size());
  std::ranges::transform(all, trials.begin(), [&](const Mover& move) {
    return inputs.time_alone_us(kTrialReplays, call_of(move));
  });
  // Timed afresh, since the least of several noisy figures is biased low.
  floor.time_us =
      inputs.time_us(replays, call_of(all[std::ranges::min_element(trials) - trials.begin()]));
  if (inputs.bench.device.is_cuda() && inputs.problem.descriptor.has("features")) {
    floor.time_us = std::max(floor.time_us, time_bare_products_us(inputs, pass, replays));
  }
  return floor;
}

}  // namespace lossrt::tools
