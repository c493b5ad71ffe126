// Converts between a file's element types and lossrt's.
#pragma once

#include <optional>

#include "files/array.h"

namespace lossrt::tools {

// The lossrt_dtype of an array of floats.
int32_t dtype_of(const Array& floats);

// Whether integers are more likely the bits of 16-bit floats than numbers.
bool looks_like_float_bits(const Array& integers);

// The bf16 values that have these bits. Empty if an integer has over 16.
std::optional<Array> bits_as_bf16(const Array& integers);

struct Elements {
  std::vector<std::byte> data;
  std::optional<double> overflowed;  // the greatest finite value that became infinite
};

// The elements, each rounded to `dtype`.
Elements to_elements(Array array, int32_t dtype);

// NumPy has no bf16, so that widens to float32.
Array from_elements(std::vector<std::byte> elements, int32_t dtype, Extents shape);

struct Indices {
  int32_t target_kind;
  std::vector<std::byte> data;
};

// Widths that lossrt lacks become i64. What i64 cannot hold stays out of range, and not ignored.
Indices to_indices(Array integers, int64_t ignore_index);

}  // namespace lossrt::tools
