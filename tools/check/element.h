// Reads, writes and rounds elements of the four dtypes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "lossrt.h"

namespace lossrt::check {

inline constexpr int32_t kDtypes[] = {LOSSRT_DTYPE_F16, LOSSRT_DTYPE_BF16, LOSSRT_DTYPE_F32,
                                      LOSSRT_DTYPE_F64};

struct Format {
  std::string_view name;
  int64_t bytes;
  double unit_roundoff;
  double smallest;  // the least positive value, a subnormal
  double largest;
};

const Format& format_of(int32_t dtype);

// The type that lossrt.h calls Real.
int32_t real_of(int32_t dtype);
int32_t loss_dtype_of(int32_t dtype, int32_t loss_type);

double load(int32_t dtype, const void* elements, int64_t index = 0);
// Rounds once, to nearest even.
void store(int32_t dtype, void* elements, int64_t index, double value);
double round_to(int32_t dtype, double value);

}  // namespace lossrt::check
