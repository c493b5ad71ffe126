// What the walks know about a loss over rows of classes.
//
// A walk decides how memory reaches threads. What is computed comes from a variant V:
//   Element, Real, Params   Params is a Problem with the loss's own arguments, and a tally()
//   is_paired(params)       whether `targets` has a value for every class, or else an index
//   classes(params)
//   chunk<N>(params, logits, targets(), load_weights(weights))   N classes, ready to be absorbed
//   Row                     what is known before any logit: kept, target, share
//   Statistics              a Sum, whose context is the Params
//   kTwoRounds              if set, a second sum V::Sums needs the finished Statistics: its context
//                           is their second_round(params), and they take it with complete(sums)
//   ScoredRow               a Row with its Statistics: write_outputs() and gradient(factor)
//   Gradient                of any chunk, and at_target for an index
//   kHasBare, kIsBare       for the shortest rows: V::Bare serves if params.is_bare, and has
//                           WithClasses<N>
//   kIsHeavy, kIsPlain      see plans::walks::Job
//
// A Sum is a small value that threads, warps, blocks, shards and the host all build and merge:
//   absorb(context, chunk, class_of)
//   merge(params, other), or across lanes align(params, lanes) and then add(other)
//   map<Real>(convert) and as<Real>()
#pragma once

#include "kernels/totals.h"

namespace lossrt::kernels::walks {

// Strides count elements.
struct Tensor {
  u8* data;
  const u8* end;  // past its last element
  i64 batch_stride;
  i64 row_stride;
  i64 class_stride;

  template <class T>
  LOSSRT_DEVICE T* row(i64 batch, i64 index) const {
    return reinterpret_cast<T*>(data) + (batch * batch_stride) + (index * row_stride);
  }

  LOSSRT_DEVICE const u8* row_bytes(i64 batch, i64 index, int element_bytes) const {
    return data + (((batch * batch_stride) + (index * row_stride)) * element_bytes);
  }
};

struct Problem {
  Tensor logits;
  Tensor targets;
  Tensor gradient;  // null data in the forward pass
  i64 batches;
  i64 rows;
  i32 classes;
  i32 target_bytes;  // of one index, or of one element

  LossParams loss;
  // For a gradient whose divisor is the rows' weights: the counting kernel's partial sums. If there
  // are none, rows are so few that each block counts for itself.
  const f64* counted_weights;
  i32 counted_parts;
  bool targets_compacted;  // the counting kernel writes `targets`
};

LOSSRT_DEVICE i64 read_index(const u8* address, int bytes) {
  if (bytes == sizeof(i64)) return *reinterpret_cast<const i64*>(address);
  return bytes == sizeof(i32) ? *reinterpret_cast<const i32*>(address) : *address;
}

LOSSRT_DEVICE i64 read_index(const Problem& problem, i64 batch, i64 row) {
  return read_index(problem.targets.row_bytes(batch, row, problem.target_bytes),
                    problem.target_bytes);
}

// How an integer for each row, a target or a mask, gives the row its share of a mean's divisor.
struct Tally {
  Tensor indices;
  i64 ignore_index;
  const void* class_weights;
  i32 classes;
  i32 index_bytes;
  bool counts_invalid;

  template <class Real>
  LOSSRT_DEVICE Real share(i64 index) const {
    if (index == ignore_index) return 0;
    if (static_cast<u64>(index) >= static_cast<u64>(classes)) return counts_invalid ? 1 : 0;
    return class_weights != nullptr ? static_cast<const Real*>(class_weights)[index] : 1;
  }

  template <class Real>
  LOSSRT_DEVICE Real share_of_row(i64 batch, i64 row) const {
    return share<Real>(read_index(indices.row_bytes(batch, row, index_bytes), index_bytes));
  }
};

}  // namespace lossrt::kernels::walks
