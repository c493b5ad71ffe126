// The range and precision of the four dtypes.
#pragma once

#include <cstdint>

#include "lossrt.h"

namespace lossrt::check {

inline constexpr int32_t kDtypes[] = {LOSSRT_DTYPE_F16, LOSSRT_DTYPE_BF16, LOSSRT_DTYPE_F32,
                                      LOSSRT_DTYPE_F64};

struct Format {
  int64_t per_vector;  // elements in 16 bytes
  double unit_roundoff;
  double smallest;  // the least positive value, a subnormal
  double largest;
};

const Format& format_of(int32_t dtype);

int32_t loss_dtype_of(int32_t dtype, int32_t loss_type);

}  // namespace lossrt::check
