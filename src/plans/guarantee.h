// The error bounds that all losses start from. docs/precision.md derives them.
#pragma once

#include "plans/fields.h"

namespace lossrt::plans {

inline lossrt_guarantee base_guarantee(int32_t dtype) {
  const bool f64 = dtype == LOSSRT_DTYPE_F64;
  const double smallest_normal = f64 ? 0x1p-1022 : 0x1p-126;
  lossrt_guarantee guarantee{};
  guarantee.size = sizeof guarantee;
  guarantee.arithmetic_dtype = real_dtype(dtype);
  guarantee.accumulator_dtype = LOSSRT_DTYPE_F64;
  guarantee.deterministic = 1;
  guarantee.loss_relative = f64 ? 1e-11 : 2e-5;
  guarantee.loss_absolute = smallest_normal;
  guarantee.gradient_relative = f64 ? 1e-11 : 5e-5;
  guarantee.gradient_absolute = smallest_normal;
  guarantee.gradient_underflow = smallest_normal;
  // Rounding to a 16-bit type adds half a unit in its last place.
  if (dtype == LOSSRT_DTYPE_BF16) guarantee.gradient_relative += 0x1p-8;
  if (dtype == LOSSRT_DTYPE_F16) {
    guarantee.gradient_relative += 0x1p-11;
    guarantee.gradient_absolute = 0x1p-24;
  }
  return guarantee;
}

}  // namespace lossrt::plans
