// The element types: their names, sizes, ranges and conversions with double.
#pragma once

#include <lossrt_tables.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace lossrt::tools {

inline constexpr int32_t kDtypes[] = {LOSSRT_DTYPE_F16, LOSSRT_DTYPE_BF16, LOSSRT_DTYPE_F32,
                                      LOSSRT_DTYPE_F64};

struct Format {
  int64_t per_vector;  // elements in 16 bytes
  double unit_roundoff;
  double smallest;  // the least positive value, a subnormal
  double largest;
};

// Each `dtype` is a lossrt_dtype, and each `type` any lossrt_element_type.
inline bool is_float(int32_t type) { return type <= LOSSRT_ELEMENT_F64; }
const Format& format_of(int32_t dtype);
size_t element_bytes(int32_t type);
inline const char* dtype_name(int32_t dtype) { return tables::kDtypeWords.at(dtype - 1).name; }
// The type that lossrt.h calls Real: f32, or f64 for f64.
int32_t real_dtype(int32_t dtype);
// The dtype that a lossrt_value_type stands for.
int32_t stored_dtype(int32_t dtype, int64_t value_type);

// The pointers need no alignment. Loading a float is exact, and storing one rounds once, to nearest
// even. Storing an integer saturates.
double load_element(int32_t type, const std::byte* source);
void store_element(int32_t type, double value, std::byte* destination);
double round_to(int32_t type, double value);

std::vector<std::byte> encode(int32_t type, std::span<const double> values);
std::vector<double> decode(int32_t type, std::span<const std::byte> bytes);

}  // namespace lossrt::tools
