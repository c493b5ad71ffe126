// The narrow walk's limits and launch geometry.
#pragma once

#include "kernels/walks/spans.h"
#include "plans/launches.h"
#include "plans/walks/job.h"

namespace lossrt::plans::walks {

// Beyond this, one thread's sums would be too long for the error bound.
constexpr int64_t kMostSoloClasses = 128;

// The limit of the walk that the job exceeds, or null.
const char* narrow_limit(const Job& job, const cuda::Properties& device, const Walk& walk);

// For the walks whose blocks loop: enough blocks to balance the load, few enough to sum quickly.
inline int64_t most_looping_blocks(const Job& job, const cuda::Properties& device) {
  return int64_t{device.multiprocessors} * (job.has_gradient ? 48 : 32);
}

struct NarrowLaunch {
  kernels::walks::SpanGeometry geometry;
  cuda::LaunchShape shape;
};

// `given_targets` are the caller's. They, and not a compacted copy in `problem`, decide which rows
// a block sums.
NarrowLaunch narrow_launch(const Job& job, const cuda::Properties& device, const Walk& walk,
                           const kernels::walks::Problem& problem,
                           const kernels::walks::Tensor& given_targets);

}  // namespace lossrt::plans::walks
