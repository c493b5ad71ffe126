// Widens, sums and tests intervals.
#include "oracle/expected.h"

#include <cmath>

#include "device/elements.h"

namespace lossrt::tools {

Expected within(long double exact, double relative, long double absolute) {
  const auto value = static_cast<double>(exact);
  if (!std::isfinite(value)) return {value};
  return {value, relative * std::abs(value), static_cast<double>(absolute)};
}

bool Expected::admits(double result, int32_t dtype) const {
  if (std::isnan(value)) return std::isnan(result);
  if (std::isinf(result)) return round_to(dtype, value + std::copysign(bound(), result)) == result;
  return std::abs(result - value) <= bound();
}

Expected Expected::rounded_to(int32_t dtype) const {
  if (bound() == 0 && (value == 0 || !std::isfinite(value))) return *this;
  const Format& format = format_of(dtype);
  const double step = format.unit_roundoff * (std::abs(value) + bound());
  if (step < format.smallest / 2) {
    return {value, relative_part, absolute_part + format.smallest / 2};
  }
  return {value, relative_part + step, absolute_part};
}

void ExpectedSum::add(const Expected& term) {
  value_ += term.value;
  relative_part_ += term.relative_part;
  absolute_part_ += term.absolute_part;
}

Expected ExpectedSum::divided_by(double divisor) const {
  const auto value = static_cast<double>(value_ / divisor);
  if (!std::isfinite(value)) return {value};
  return {value, static_cast<double>(relative_part_ / std::abs(divisor)),
          static_cast<double>(absolute_part_ / std::abs(divisor))};
}

}  // namespace lossrt::tools
