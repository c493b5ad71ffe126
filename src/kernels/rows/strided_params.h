// The strided walk's arguments, and what it keeps in shared memory.
#pragma once

#include "kernels/rows/divisor.h"
#include "kernels/rows/lines.h"

namespace lossrt::kernels::rows {

constexpr int kStridedMaxThreads = 256;

// The classes that a lane absorbs at once.
LOSSRT_DEVICE constexpr int strided_chunk(i64 element_bytes) { return element_bytes == 8 ? 8 : 16; }

struct StridedScratch : SumScratch {
  CopyBarrier inbox_barrier;
};

// Tiles that are too few to fill the GPU are split among independent blocks, in several launches.
enum class StridedStep : u8 {
  kAll,
  kRecord,    // each slice leaves its rows' statistics
  kScore,     // merges those into the first, and writes the rows' outputs
  kGradient,  // from the first
};

struct StridedGeometry {
  i32 lanes_log2;  // lanes that share a row
  FastDivisor slices;
  FastDivisor tiles, tiles_per_batch;
  // From one tile's first row to the next's, which leaves room for an overlap: see Edges. There is
  // none in place, where a tile must leave its neighbour's logits alone.
  i32 tile_step;
  bool overlaps;
  StridedStep step;
  i32 slice_classes;
  // A slice comes in pieces, which take turns in two slots. Each has whole chunks for every lane.
  i32 piece_classes;
  u32 inbox;  // in shared memory: the Statistics of each row, from each block of the cluster
  LineTeams copiers;
  LineLayout logits, targets, gradient;
  u32* records;  // by slice, word and row
  i32 recorded_slices;
};

template <class Params>
struct StridedParams : StridedGeometry {
  Params problem;
};

}  // namespace lossrt::kernels::rows
