// Converts between a file's element types and lossrt's.
#pragma once

#include <optional>

#include "files/array.h"

namespace lossrt::tools {

// The lossrt_dtype of an array of floats.
int32_t dtype_of(const Array& floats);

bool has_infinity(const Array& array);

// Of the integers that are not 0, the share that would be ordinary as the bits of 16-bit floats.
double share_like_float_bits(const Array& integers);

// The bf16 values that have these bits. Empty if the integers are too narrow or too large.
std::optional<Array> bits_as_bf16(const Array& integers);

struct Elements {
  std::vector<std::byte> data;
  std::optional<double> overflowed;  // the greatest finite value that became infinite
};

// The elements, each rounded to `dtype`.
Elements to_elements(Array array, int32_t dtype);

// NumPy has no bf16, so that widens to float32.
Array from_elements(std::vector<std::byte> elements, int32_t type, Extents shape);

// The lossrt_target_kind of targets. Floats are soft, and widths that lossrt lacks become i64.
int32_t target_kind_of(const Array& targets);

// In that kind. What i64 cannot hold stays out of range, and not ignored.
std::vector<std::byte> to_indices(Array integers, int64_t ignore_index);

}  // namespace lossrt::tools
