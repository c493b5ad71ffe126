// The interval in which a result must lie, and a record of how close results came to its ends.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string>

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

enum class Quantity : uint8_t { kLoss, kReducedLoss, kLse, kEntropy, kGradient };

// The worst errors seen, for each quantity and dtype.
class ErrorRecord {
 public:
  struct Worst {
    int64_t results = 0;
    double share_of_bound = 0;
    // Among the results whose bound is mostly relative: near 0 a relative error means nothing.
    double relative = 0;
  };

  // Results that are not finite have no error to note.
  void note(Quantity quantity, int32_t dtype, const Expected& expected, double result);
  void merge(const ErrorRecord& other);

  // In Markdown.
  [[nodiscard]] std::string table() const;

 private:
  static constexpr size_t kQuantities = 5;
  std::array<std::array<Worst, 4>, kQuantities> worst_{};
};

}  // namespace lossrt::tools
