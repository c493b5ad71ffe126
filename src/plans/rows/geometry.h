// The limits and launch geometry of each walk.
#pragma once

#include "kernels/rows/narrow.h"
#include "kernels/rows/strided_params.h"
#include "plans/core/kernel.h"
#include "plans/core/workspace.h"
#include "plans/rows/shape.h"
#include "plans/tuning/tuning.h"

namespace lossrt::plans::rows {

// Beyond this, one thread's sums would be too long for the error bound.
constexpr int64_t kMostClassesPerThread = 128;

// How many of a tile's rows the next one has too: see kernels::Edges. It does not depend on strides
// or pointers, so that a block sums the same rows in place.
inline int64_t overlapping_rows(const RowShape& shape, int64_t tile_rows, int64_t rows) {
  const int64_t vector = kernels::kVectorBytes / shape.element_bytes;
  const bool pays = shape.classes_middle && shape.has_gradient && tile_rows >= 8 * vector;
  return pays && rows % vector != 0 ? vector : 0;
}

inline int64_t tiles_in(int64_t rows, int64_t tile_rows, int64_t overlap) {
  return ceil_div(std::max<int64_t>(rows - overlap, 1), tile_rows - overlap);
}

// The limit of the walk that the shape exceeds, or null.
const char* narrow_limit(const RowShape& shape, const cuda::Properties& device, const Walk& walk);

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

constexpr int64_t kMostBlocks = INT32_MAX;

inline int64_t whole_lines(int64_t bytes) { return round_up<int64_t>(bytes, kernels::kLineBytes); }

// The most that a block keeps on chip while enough others share its multiprocessor: in all, and of
// a slice of one row.
int64_t resident_block_bytes(const cuda::Properties& device);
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

constexpr int64_t kStridedThreads = 128;  // unless a line would be less than a vector

int64_t strided_tile_rows(const Walk& walk);

inline int64_t block_threads(const Walk& walk) {
  if (walk.kind == Walk::kNarrow) return kernels::rows::kSpanThreads;
  return walk.kind == Walk::kStrided ? strided_tile_rows(walk) * walk.lanes : walk.lanes;
}

// In any run of the shape.
int64_t most_strided_totals(const RowShape& shape, const Walk& walk);
int64_t most_strided_records(const RowShape& shape);
// Into how many a walk that splits cuts each tile: as many as run at once.
int recorded_slices(const RowShape& shape, const cuda::Properties& device, const Walk& walk);

struct StridedLaunch {
  kernels::rows::StridedGeometry geometry;
  cuda::LaunchShape shape;
};

StridedLaunch strided_launch(RowShape shape, const cuda::Properties& device, Walk walk,
                             const kernels::rows::Problem& problem, kernels::rows::StridedStep step,
                             void* records);

// Whether some run of the shape may leave its skipped rows to another kernel.
bool may_zero_later(const RowShape& shape, const Walk& walk);

cuda::LaunchShape skipped_rows_shape(int64_t rows, const cuda::Properties& device);

}  // namespace lossrt::plans::rows
