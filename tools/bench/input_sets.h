// A workload's generated inputs and its outputs, in several sets within the benchmark's arena.
#pragma once

#include "bench/benchmark_device.h"
#include "bench/workloads.h"

namespace lossrt::tools {

// Where the first set has an operand.
struct Region {
  const Operand* operand;  // null for the terms
  int32_t type;            // lossrt_element_type
  size_t offset;
  size_t bytes;
  bool written;
  bool shared;  // by all sets

  int64_t count() const { return static_cast<int64_t>(bytes / element_bytes(type)); }
};

struct SetLayout {
  // Holds the operands that the problem's plan needs or has a flag for, in enough sets for their
  // inputs to total `rotated_bytes`.
  SetLayout(const Device& device, const Case& problem, size_t rotated_bytes);

  // Of the first two inputs, which are the large ones.
  size_t main_bytes() const { return regions[0].bytes + regions[1].bytes; }

  // A set's inputs adjoin, and so do its outputs, so the floor moves them as streams.
  std::vector<Region> regions;
  Region terms{};  // the losses before reduction, for the check
  size_t set_bytes = 0;
  int sets = 1;
  size_t arena_bytes = 0;
};

// The large products that come before a loss in a training step, and hold a GPU at its power cap.
class StepProducts {
 public:
  explicit StepProducts(const BenchmarkDevice& bench);
  void enqueue() const;

 private:
  static constexpr int kCount = 12;
  static constexpr int64_t kSide = 8192;
  static constexpr int64_t kElements = kSide * kSide;

  const BenchmarkDevice& bench_;
  Buffer matrices_;
  Buffer workspace_;
};

struct InputSets {
  // Generates the inputs on the device. `products` is null unless calls are timed inside a step.
  InputSets(BenchmarkDevice& on, const Workload& workload, SetLayout placed,
            const StepProducts* products = nullptr);

  std::byte* at(const Region& region, int set = 0) const;
  // For each set, with the operands that the plan takes.
  std::vector<Record> arguments(const Plan& plan) const;
  void run(const Plan& plan, const Record& arguments, const Buffer& workspace) const;
  // Of one call, in the median replay of a graph of calls that rotate over the sets. `call`
  // enqueues the work for the set that it is given.
  double time_alone_us(int replays, const std::function<void(int)>& call) const;
  // The same or, inside a step, of the median among single calls that each follow the products.
  double time_us(int replays, const std::function<void(int)>& call) const;

  BenchmarkDevice& bench;
  const Case& problem;
  SetLayout layout;
  double kept_share = 1;  // of the rows, in every set
  double divisor;         // of the first set's mean

 private:
  // Index targets, or a mask as targets of which 0 is ignored.
  IndexTargets row_keys(const Region& region, int set) const;

  const StepProducts* products_;
};

}  // namespace lossrt::tools
