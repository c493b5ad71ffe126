// Puts a case into device memory, and takes its outputs back.
#pragma once

#include <functional>

#include "check/arena.h"

namespace lossrt::tools {

template <typename Args = Record>
struct Staged {
  Args args;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
  // Call once, after the run. Throws if anything but an output or the workspace has changed. The
  // gradients' padding, if the run zeroes it, comes as "zeroed_padding".
  std::function<Outputs()> collect{};
};

// Replaces each value with the one that its buffer will hold under this plan.
void round_to_storage(Case& test, const Plan& plan);

// The arena must have been cleared, and must outlive the result.
Staged<> stage(Arena& arena, const Case& test, const Plan& plan);

}  // namespace lossrt::tools
