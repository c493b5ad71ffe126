// The chunks and the workspace of a loss from hidden states whose products are our own.
//
// A first sweep takes chunks of rows, with all their classes. It gives the loss, the hidden states'
// gradient and, unless the chunking names classes, the layer's. If it does, a second sweep gives
// the layer's, a chunk of classes at a time, so that no sum of the whole weight's gradient is
// needed. Until then that gradient's buffer is free, and can hold a chunk of the first sweep. The
// second sweep finds the last one still there, and computes the logits of only the other rows
// again.
#pragma once

#include "kernels/products/hopper/tasks.h"
#include "plans/linear/tiling.h"

namespace lossrt::plans::linear {

struct HopperTiling {
  // `record_bytes` of the layer are those of a row's statistics in one tile.
  HopperTiling(const Layer& layer, const cuda::Properties& device, const Chunking& chunking);

  // Where the first sweep stores its chunks in a run.
  struct Room {
    kernels::hopper::StoredTiles tiles;
    int64_t rows;
    bool is_borrowed;
  };
  Room first_sweep_room(const RowCall& call) const;

  bool has_second_sweep;
  Chunks rows;
  Chunks classes;
  int64_t first_sweep_rows;  // at most
  bool borrows = false;      // the weight's gradient, if a run's has the room
  int64_t clusters;
  int64_t column_of_one, gathered_stride;

  // Offsets count from aligned_for_products(workspace).
  WorkspaceSlot gathered;
  WorkspaceSlot records, target_logits, formulas, scales, gradients;
  WorkspaceSlot zeros;  // the flags of stale rows, then the counters of parts
  WorkspaceSlot partial_tiles;
  WorkspaceSlot logits;
  WorkspaceSlot weight_sum, bias_sum;  // of one chunk of classes, if it is 16 bits and has parts
  int64_t room_elements;               // in those three together
  RowWorkspace per_row;
  uint64_t workspace_bytes;
};

inline int64_t tiles_in(int64_t extent) {
  return ceil_div<int64_t>(extent, kernels::hopper::kTileSide);
}
inline int32_t stored_rows(int64_t rows) {
  return static_cast<int32_t>(round_up<int64_t>(rows, kernels::hopper::kStepTerms));
}

}  // namespace lossrt::plans::linear
