// Converts between NumPy's element types and lossrt's.
#pragma once

#include "npy/npy.h"

namespace lossrt::tools {

// The lossrt_dtype of an array of floats.
int32_t dtype_of(const Array& floats);

// The elements, each rounded to `dtype`.
std::vector<std::byte> to_elements(Array array, int32_t dtype);

// NumPy has no bf16, so that widens to float32.
Array from_elements(std::vector<std::byte> elements, int32_t dtype, Shape shape);

struct Indices {
  int32_t target_kind;
  std::vector<std::byte> data;
};

// Widths that lossrt lacks become i64. What i64 cannot hold stays out of range, and not ignored.
Indices to_indices(Array integers, int64_t ignore_index);

}  // namespace lossrt::tools
