// Puts a case into device memory, and takes its outputs back.
#pragma once

#include <functional>

#include "check/arena.h"
#include "check/case.h"

namespace lossrt::check {

template <typename Args>
struct Staged {
  Args args;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
  // Call once, after the run. Throws if anything but an output or the workspace has changed.
  std::function<Outputs()> collect{};
};

// The arena must have been cleared, and must outlive the result.
Staged<lossrt_cross_entropy_args> stage(Arena& arena, const CrossEntropyCase& test,
                                        size_t workspace_bytes);
Staged<lossrt_divergence_args> stage(Arena& arena, const DivergenceCase& test,
                                     size_t workspace_bytes);
Staged<lossrt_pointwise_args> stage(Arena& arena, const PointwiseCase& test,
                                    size_t workspace_bytes);

}  // namespace lossrt::check
