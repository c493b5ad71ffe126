// The interval in which a result must lie.
#pragma once

#include <cstdint>
#include <limits>

#include "lossrt.h"

namespace lossrt::tools {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Expected {
  double value = 0;
  double relative_part = 0;  // the part of the bound that scales with the value
  double absolute_part = 0;

  [[nodiscard]] double bound() const { return relative_part + absolute_part; }
  // NaN admits only NaN. An infinity is admitted where the interval overflows `dtype`.
  [[nodiscard]] bool admits(double result, int32_t dtype) const;
  // Widens the bound by one rounding to `dtype`.
  [[nodiscard]] Expected rounded_to(int32_t dtype) const;
};

// A value that is not finite is expected exactly.
Expected within(long double exact, double relative, long double absolute);

// A sum of losses, whose bound is the sum of theirs.
class ExpectedSum {
 public:
  void add(const Expected& term);
  [[nodiscard]] Expected divided_by(double divisor) const;

 private:
  long double value_ = 0;
  long double relative_part_ = 0;
  long double absolute_part_ = 0;
};

}  // namespace lossrt::tools
