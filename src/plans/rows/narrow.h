// The narrow walk's limits and launch geometry.
#pragma once

#include "kernels/rows/narrow.h"
#include "plans/core/kernel.h"
#include "plans/rows/shape.h"
#include "plans/tuning/tuning.h"

namespace lossrt::plans::rows {

// Beyond this, one thread's sums would be too long for the error bound.
constexpr int64_t kMostClassesPerThread = 128;

// The limit of the walk that the shape exceeds, or null.
const char* narrow_limit(const RowShape& shape, const cuda::Properties& device, const Walk& walk);

// For the walks whose blocks loop.
inline int64_t most_looping_blocks(const RowShape& shape, const cuda::Properties& device) {
  const Tuning::Narrow& tuning = tuning_for(device).narrow;
  return device.multiprocessors *
         (shape.has_gradient ? tuning.gradient_blocks : tuning.forward_blocks);
}

struct NarrowLaunch {
  kernels::rows::SpanGeometry geometry;
  cuda::LaunchShape shape;
};

// `given_targets` are the caller's. They, and not a compacted copy in `problem`, decide which rows
// a block sums.
NarrowLaunch narrow_launch(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                           const kernels::rows::Problem& problem,
                           const kernels::rows::Tensor& given_targets);

}  // namespace lossrt::plans::rows
