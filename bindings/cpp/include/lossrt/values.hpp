// What the structs' fields hold beside numbers, pointers and enums.
#pragma once

#include <limits>

#include "lossrt.h"

namespace lossrt {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20
inline namespace v1 {

// A bool as wide as the ABI's.
class Flag {
 public:
  constexpr Flag(bool value = false) noexcept : value_(value ? 1 : 0) {}
  constexpr operator bool() const noexcept { return value_ != 0; }

 private:
  int32_t value_;
};

inline constexpr int64_t kAsPlanned = LOSSRT_AS_PLANNED;
inline constexpr double kNotGiven = std::numeric_limits<double>::quiet_NaN();

}  // namespace v1
}  // namespace lossrt
