// Launch geometry of the walks that cut rows into slices.
#pragma once

#include "plans/core/kernel.h"
#include "plans/core/workspace.h"
#include "plans/rows/shape.h"

namespace lossrt::plans::rows {

constexpr int64_t kMostBlocks = INT32_MAX;

inline int64_t whole_lines(int64_t bytes) { return round_up<int64_t>(bytes, kernels::kLineBytes); }

// The most that a block keeps on chip while enough others share its multiprocessor.
int64_t resident_slice_bytes(const cuda::Properties& device);

struct SlicedLaunch {
  kernels::rows::Slicing slicing;
  cuda::LaunchShape shape;
};

// Independent blocks that sweep their slice once or, with `keeps_slice`, several times.
SlicedLaunch sliced_launch(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                           const kernels::rows::Problem& problem, bool keeps_slice);

struct WideLaunch {
  kernels::rows::WideGeometry geometry;
  cuda::LaunchShape shape;
};

WideLaunch wide_launch(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                       const kernels::rows::Problem& problem);

// Whether some run of the shape may leave its skipped rows to another kernel.
bool may_zero_later(const RowShape& shape, const Walk& walk);

cuda::LaunchShape skipped_rows_shape(int64_t rows, const cuda::Properties& device);

}  // namespace lossrt::plans::rows
