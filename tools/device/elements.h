// The four floating-point element types: their names, sizes and exact conversions with double.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace lossrt::tools {

// Each `dtype` is a lossrt_dtype.
size_t element_bytes(int32_t dtype);
std::string_view dtype_name(int32_t dtype);
// The type that lossrt.h calls Real: f32, or f64 for f64.
int32_t real_dtype(int32_t dtype);

// The pointers need no alignment. Loading is exact; storing rounds once, to nearest even.
double load_element(int32_t dtype, const std::byte* source);
void store_element(int32_t dtype, double value, std::byte* destination);
double round_to(int32_t dtype, double value);

std::vector<std::byte> encode(int32_t dtype, std::span<const double> values);
std::vector<double> decode(int32_t dtype, std::span<const std::byte> bytes);

}  // namespace lossrt::tools
