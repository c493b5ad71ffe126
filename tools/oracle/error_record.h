// The worst errors seen, for each quantity and dtype.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "oracle/expected.h"

namespace lossrt::tools {

enum class Quantity : uint8_t { kLoss, kReducedLoss, kLse, kEntropy, kGradient };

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
