// Widens and tests intervals, and keeps the worst errors.
#include "oracle/expected.h"

#include <algorithm>
#include <cmath>

#include "device/elements.h"
#include "text.h"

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

void ErrorRecord::note(Quantity quantity, int32_t dtype, const Expected& expected, double result) {
  const double error = std::abs(result - expected.value);
  if (!std::isfinite(error) || expected.bound() == 0) return;
  Worst& worst = worst_[static_cast<size_t>(quantity)][dtype - LOSSRT_DTYPE_F16];
  ++worst.results;
  worst.share_of_bound = std::max(worst.share_of_bound, error / expected.bound());
  if (expected.relative_part > expected.absolute_part) {
    worst.relative = std::max(worst.relative, error / std::abs(expected.value));
  }
}

void ErrorRecord::merge(const ErrorRecord& other) {
  for (size_t quantity = 0; quantity < kQuantities; ++quantity) {
    for (size_t dtype = 0; dtype < std::size(kDtypes); ++dtype) {
      Worst& ours = worst_[quantity][dtype];
      const Worst& theirs = other.worst_[quantity][dtype];
      ours = {ours.results + theirs.results, std::max(ours.share_of_bound, theirs.share_of_bound),
              std::max(ours.relative, theirs.relative)};
    }
  }
}

std::string ErrorRecord::table() const {
  static constexpr std::array<const char*, kQuantities> kNames{"loss", "sum or mean", "lse",
                                                               "entropy", "gradient"};
  std::string text = "| Worst relative error, and share of the bound |";
  for (const int32_t dtype : kDtypes) text += formatted(" {} |", dtype_name(dtype));
  text += "\n|---|---|---|---|---|\n";
  for (size_t quantity = 0; quantity < kQuantities; ++quantity) {
    text += formatted("| {} |", kNames[quantity]);
    for (const Worst& cell : worst_[quantity]) {
      text += cell.results == 0
                  ? " - |"
                  : formatted(" {:.1e}, {:.1f}% |", cell.relative, 100 * cell.share_of_bound);
    }
    text += '\n';
  }
  return text;
}

}  // namespace lossrt::tools
