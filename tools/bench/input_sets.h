// A workload's generated inputs and its outputs, in several sets within the rig's arena.
#pragma once

#include "bench/rig.h"
#include "bench/workloads.h"
#include "problem/call.h"

namespace lossrt::tools {

struct Region {
  size_t offset = 0;
  size_t bytes = 0;
};

struct SetLayout {
  // Enough sets for their inputs to total `rotated_bytes`.
  SetLayout(const Problem& problem, size_t rotated_bytes);

  // Of the first set. The outputs adjoin, so the floor writes them as one stream.
  Region input, targets, gradient, entropy, argmax, loss;
  size_t set_bytes = 0;
  int sets = 1;
  // Shared by the sets.
  Region class_weights, row_losses;
  size_t arena_bytes = 0;
};

struct InputSets {
  // Generates the inputs on the device.
  InputSets(Rig& on, Workload of, const SetLayout& placed);

  [[nodiscard]] std::byte* start_of(int set) const {
    return rig.arena.data() + set * layout.set_bytes;
  }
  // Null for an empty region.
  [[nodiscard]] std::byte* at(Region region, int set = 0) const;
  [[nodiscard]] IndexTargets index_targets(int set) const;
  [[nodiscard]] Arguments arguments(int set, int32_t pass) const;

  Rig& rig;
  Workload workload;
  SetLayout layout;
  double kept_share = 1;  // of the rows, in every set
  double divisor;         // of the first set's mean
};

}  // namespace lossrt::tools
