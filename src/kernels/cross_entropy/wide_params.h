// The wide walk's arguments, and what it keeps in shared memory and in the workspace.
#pragma once

#include "kernels/cross_entropy/count.h"
#include "kernels/cross_entropy/lanes.h"

namespace lossrt::kernels::cross_entropy {

constexpr int kMaxClusterBlocks = 16;

// Whether a kernel is short of instructions rather than of bandwidth. Such a kernel notices each
// block's overhead, and that clusters of more than 2 leave a tenth of an H100 idle.
LOSSRT_DEVICE constexpr bool is_heavy(int element_bytes, u32 features) {
  return element_bytes == sizeof(f64) || (features & ~kSpreadMass) != 0;
}

enum class Phase : i32 {
  kWhole,    // a row's slices form a cluster, and meet in its shared memory
  kPartial,  // each slice leaves a record in global memory,
  kFinish,   // and a second launch merges a row's records and goes on from there
};

template <class V>
struct SliceRecord {
  Statistics<V> statistics;
  typename V::Real target_logit;  // by the second launch, a gradient in place may have replaced it
};

template <class V>
struct WideScratch {
  CopyBarrier barriers[kMaxSlots];
  CopyBarrier inbox_barrier;
  f64 of_count[kMaxWalkWarps];
  Statistics<V> of_warp[kMaxWalkWarps];

  // Set aside while the slice is absorbed. Spilled to local memory instead, they would cost 5%:
  // even a trickle of writes slows a stream of reads from DRAM.
  Row<V> row;
  typename V::Real factor;
  typename V::Real target_logit;
  RowGradient<V> gradient;
  // A block that needs neither leaves their room to the ring: on short rows that is more blocks.
  Statistics<V, f64> spilled[kMaxWalkWarps];
  u32 inbox[kMaxClusterBlocks][sizeof(Statistics<V>) / sizeof(u32)];
};

struct WideParams {
  Params problem;
  void* records;  // [row][slice]
  i32 records_per_row;
  Phase phase;
  FastDivisor slices;  // blocks for each row
  // A heavy forward pass: one block takes this many slices in turn, with the sums of a cluster.
  i32 turns;
  FastDivisor rows;
  FastDivisor piece_classes;
  FastDivisor slice_classes;
  i32 slots;
  u32 first_slot;  // offsets and sizes in shared memory, in bytes
  u32 slot_bytes;
  u32 soft_offset;  // from a piece's logits to its soft targets
  bool bulk;
  bool zeroes_later;  // skipped rows are left to zero_skipped_rows
  bool eager;  // fetch a row before knowing that it is kept, where latency matters more than bytes
};

}  // namespace lossrt::kernels::cross_entropy
