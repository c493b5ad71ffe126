// A loss over rows of classes as its walk sees it, and the walks that there are.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/rows/wide_params.h"

namespace lossrt::plans::rows {

// All that the choice of a walk and its geometry depend on, at the descriptor's extents.
struct RowShape {
  int64_t batches = 1;
  int64_t rows = 0;
  int64_t classes = 1;
  int64_t element_bytes = 4;
  int64_t index_bytes = 0;  // of a target; 0 if the targets are paired with the logits
  bool classes_middle = false;
  bool has_gradient = false;
  bool has_scalar_loss = false;
  bool counts_first = false;  // the gradient waits for the weights of all rows to be added up
  bool two_rounds = false;
  bool is_compute_bound = false;  // short of instructions rather than of bandwidth
  bool rereads_freely = false;  // so short of them that reading half a row again from L2 is hidden
  bool has_costly_merge = false;  // of its lanes, which carry more than a top and a sum
  bool has_every_walk = false;    // else its loss has only narrow and wide kernels
  bool has_only_wide_walk = false;
  bool is_sharded = false;
  int64_t record_bytes = 0;  // of a part of a row, for a loss that has every walk
  int64_t sum_bytes = 0;     // of the words of it that the strided kernel uses
  // Of a WideScratch: without the parts for clusters and long sums, and whole.
  int64_t least_scratch_bytes = 0;
  int64_t scratch_bytes = 0;

  template <class V>
  void size_scratch() {
    using Scratch = kernels::rows::WideScratch<V>;
    scratch_bytes = sizeof(Scratch);
    least_scratch_bytes = offsetof(Scratch, merge.spilled);
  }

  bool is_paired() const { return index_bytes == 0; }
  bool rereads_row() const { return has_gradient || two_rounds; }
  int64_t all_rows() const { return batches * rows; }
  // What a row takes in shared memory: its logits, and its targets if they are paired.
  int64_t row_bytes() const { return classes * element_bytes * (is_paired() ? 2 : 1); }
};

struct Walk {
  enum Kind : uint8_t { kNarrow, kWide, kSplit, kShard, kStrided };

  Kind kind = kNarrow;
  int lanes = 0;        // threads that share a row, or a slice of one
  int slices = 1;       // blocks that share a row
  bool async = false;   // threads copy vectors, as before Hopper, and not the copy engine
  bool splits = false;  // a strided walk whose slices, as many as fill the GPU, leave records

  bool operator==(const Walk&) const = default;
  int cluster_blocks() const { return has_split_kernel() ? 1 : slices; }
  int version() const { return kind == kStrided || is_thread_per_row() ? 2 : 1; }  // of its SKUs
  bool is_thread_per_row() const { return kind == kNarrow && lanes == 1; }
  bool has_split_kernel() const { return kind == kSplit || kind == kShard; }
};

}  // namespace lossrt::plans::rows
