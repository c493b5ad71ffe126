// The wide walk's arguments, and what it keeps in shared memory.
#pragma once

#include "kernels/rows/divisor.h"
#include "kernels/rows/segment.h"

namespace lossrt::kernels::rows {

constexpr int kMaxClusterBlocks = 16;

// Where the parts of one Sum are merged.
template <class Sum>
struct MergeScratch {
  CopyBarrier inbox_barrier;
  Sum of_warp[kMaxWalkWarps];
  // A block that needs neither leaves their room to the ring: on short rows that is more blocks.
  InF64<Sum> spilled[kMaxWalkWarps];
  u32 inbox[kMaxClusterBlocks][sizeof(Sum) / sizeof(u32)];
};

template <class V, bool kExists = V::kTwoRounds>
struct SecondRound {};

template <class V>
struct SecondRound<V, true> {
  typename V::Statistics of_first;
  MergeScratch<typename V::Sums> merge;
};

template <class V>
struct WideScratch {
  CopyBarrier barriers[kMaxSlots];
  f64 of_count[kMaxWalkWarps];

  // Set aside while the slice is absorbed. Spilled to local memory instead, they would cost 5%:
  // even a trickle of writes slows a stream of reads from DRAM.
  typename V::Row row;
  typename V::Real factor;
  typename V::Real target_logit;
  typename V::Gradient gradient;

  SecondRound<V> second;
  MergeScratch<typename V::Statistics> merge;
};

// Which reads are marked as the first to leave the L2 cache: see copy_bulk.
enum class Evict : u8 {
  kNone,
  kAll,
  kUnrepeated,  // of a slice that is swept there and back: those that will not be read again
};

// How rows are cut into slices, one for each block, and slices into pieces.
struct Slicing {
  FastDivisor slices;  // blocks for each row
  FastDivisor rows;
  FastDivisor slice_classes;
  FastDivisor piece_classes;
  i32 pieces_before_spill;
  i32 slots;
  u32 first_slot;  // offsets and sizes in shared memory, in bytes
  u32 slot_bytes;
  u32 targets_offset;  // from a piece's logits to its targets, if they are paired
  bool bulk;
  Evict evict;
};

struct WideGeometry : Slicing {
  // A compute-bound forward pass: one block takes this many slices in turn, with the sums of a
  // cluster.
  i32 turns;
  bool zeroes_later;  // skipped rows are left to another kernel
  bool eager;  // fetch a row before knowing that it is kept, where latency matters more than bytes
};

template <class Params>
struct WideParams : WideGeometry {
  Params problem;
};

}  // namespace lossrt::kernels::rows
