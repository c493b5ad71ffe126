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

  // Of the first set. Each line's regions adjoin, so the floor moves them as one stream.
  Region input;
  Region targets, weights, row_mask;
  Region gradient, targets_gradient, entropy, argmax, loss;
  size_t set_bytes = 0;
  int sets = 1;
  // Shared by the sets.
  Region class_weights, pos_weights;
  Region terms;  // the losses before reduction, for the check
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
  [[nodiscard]] Operands operands(int set) const;
  [[nodiscard]] Arguments arguments(int set, int32_t pass) const {
    return arguments_for(workload.problem, pass, operands(set));
  }

  Rig& rig;
  Workload workload;
  SetLayout layout;
  double kept_share = 1;  // of the rows, in every set
  double divisor;         // of the first set's mean

 private:
  // The index targets, or the row mask as targets of which 0 is ignored.
  [[nodiscard]] IndexTargets row_keys(int set) const;
};

}  // namespace lossrt::tools
