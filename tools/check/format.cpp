// The range and precision of the four dtypes.
#include "check/format.h"

#include <array>
#include <limits>

#include "device/elements.h"

namespace lossrt::check {

const Format& format_of(int32_t dtype) {
  static constexpr std::array<Format, 4> kFormats{{
      {8, 0x1p-11, 0x1p-24, 65504},
      {8, 0x1p-8, 0x1p-133, 0x1.fep127},
      {4, 0x1p-24, 0x1p-149, std::numeric_limits<float>::max()},
      {2, 0x1p-53, 0x1p-1074, std::numeric_limits<double>::max()},
  }};
  return kFormats.at(dtype - LOSSRT_DTYPE_F16);
}

int32_t loss_dtype_of(int32_t dtype, int32_t loss_type) {
  return loss_type == LOSSRT_VALUE_TYPE_INPUT ? dtype : tools::real_dtype(dtype);
}

}  // namespace lossrt::check
