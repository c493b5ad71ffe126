// Converts arrays element by element, or hands their bytes over where the types agree.
#include "npy/conversion.h"

#include <lossrt.h>

#include <cstring>
#include <limits>
#include <utility>

#include "device/elements.h"

namespace lossrt::tools {
namespace {

// Sign-extended for a signed array.
uint64_t integer_bits(const Array& array, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, &array.data[index * array.element_bytes], array.element_bytes);
  if (array.kind == Array::Kind::kUnsigned) return bits;
  const size_t unused = 64 - 8 * array.element_bytes;
  return static_cast<int64_t>(bits << unused) >> unused;
}

double value_at(const Array& array, size_t index) {
  if (array.kind == Array::Kind::kFloat) {
    return load_element(dtype_of(array), &array.data[index * array.element_bytes]);
  }
  const uint64_t bits = integer_bits(array, index);
  return array.kind == Array::Kind::kSigned ? static_cast<double>(static_cast<int64_t>(bits))
                                            : static_cast<double>(bits);
}

}  // namespace

int32_t dtype_of(const Array& floats) {
  switch (floats.element_bytes) {
    case 2: return LOSSRT_DTYPE_F16;
    case 4: return LOSSRT_DTYPE_F32;
    default: return LOSSRT_DTYPE_F64;
  }
}

std::vector<std::byte> to_elements(Array array, int32_t dtype) {
  if (array.kind == Array::Kind::kFloat && dtype_of(array) == dtype) return std::move(array.data);
  const size_t width = element_bytes(dtype);
  std::vector<std::byte> elements(array.size() * width);
  for (size_t i = 0; i < array.size(); ++i) {
    store_element(dtype, value_at(array, i), &elements[i * width]);
  }
  return elements;
}

Array from_elements(std::vector<std::byte> elements, int32_t dtype, Shape shape) {
  if (dtype != LOSSRT_DTYPE_BF16) {
    return {Array::Kind::kFloat, element_bytes(dtype), std::move(shape), std::move(elements)};
  }
  std::vector<std::byte> widened(2 * elements.size());
  for (size_t at = 0; at < elements.size(); at += 2) {
    std::memcpy(&widened[2 * at + 2], &elements[at], 2);
  }
  return {Array::Kind::kFloat, sizeof(float), std::move(shape), std::move(widened)};
}

Indices to_indices(Array integers, int64_t ignore_index) {
  const bool is_signed = integers.kind == Array::Kind::kSigned;
  if (!is_signed && integers.element_bytes == 1) {
    return {LOSSRT_TARGET_INDEX_U8, std::move(integers.data)};
  }
  if (is_signed && integers.element_bytes == 4) {
    return {LOSSRT_TARGET_INDEX_I32, std::move(integers.data)};
  }
  constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
  const int64_t out_of_range = ignore_index == kLargest ? kLargest - 1 : kLargest;
  std::vector<std::byte> data(integers.size() * sizeof(int64_t));
  for (size_t i = 0; i < integers.size(); ++i) {
    auto index = static_cast<int64_t>(integer_bits(integers, i));
    if (!is_signed && index < 0) index = out_of_range;
    std::memcpy(&data[i * sizeof index], &index, sizeof index);
  }
  return {LOSSRT_TARGET_INDEX_I64, std::move(data)};
}

}  // namespace lossrt::tools
