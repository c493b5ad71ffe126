// The tensors and extents that every loss over rows of classes has, and its rule for a divisor.
#pragma once

#include "kernels/totals.h"

namespace lossrt::kernels::rows {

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
  i64 ignore_index;  // for index targets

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
struct DivisorRule {
  Tensor indices;
  i64 ignore_index;
  const void* class_weights;
  i32 classes;
  i32 index_bytes;
  bool counts_others;  // an integer that is neither a class nor ignored has a share of 1

  // A dense mask, which leaves out the rows where it is 0.
  static LOSSRT_DEVICE DivisorRule of_mask(const u8* mask, i64 rows) {
    return {{const_cast<u8*>(mask), nullptr, rows, 1, 1}, 0, nullptr, 0, 1, true};
  }

  template <class Real>
  LOSSRT_DEVICE Real share(i64 index) const {
    if (index == ignore_index) return 0;
    if (static_cast<u64>(index) >= static_cast<u64>(classes)) return counts_others ? 1 : 0;
    return class_weights != nullptr ? static_cast<const Real*>(class_weights)[index] : 1;
  }

  template <class Real>
  LOSSRT_DEVICE Real share_of_row(i64 batch, i64 row) const {
    return share<Real>(read_index(indices.row_bytes(batch, row, index_bytes), index_bytes));
  }
};

}  // namespace lossrt::kernels::rows
