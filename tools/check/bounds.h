// Turns a reference value into the interval that lossrt_guarantee promises.
#pragma once

#include <cstdint>

#include "check/reference.h"
#include "lossrt.h"

namespace lossrt::check {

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

// Losses are before their rounding to the output type.
Expected expected_loss(const lossrt_guarantee& guarantee, const RowReference& row);
Expected expected_z_term(const lossrt_guarantee& guarantee, const RowReference& row);
Expected expected_lse(const lossrt_guarantee& guarantee, const RowReference& row);
Expected expected_entropy(const lossrt_guarantee& guarantee, const RowReference& row);
Expected expected_gradient(const lossrt_guarantee& guarantee, const RowReference& row,
                           int64_t index);

Expected expected_loss(const lossrt_guarantee& guarantee, const DivergenceReference& row);
Expected expected_gradient(const lossrt_guarantee& guarantee, const DivergenceReference& row,
                           int64_t index);

Expected expected_loss(const lossrt_guarantee& guarantee, const ElementReference& element);
// `upstream` includes the gradient scale and the divisor.
Expected expected_gradient(const lossrt_guarantee& guarantee, const ElementReference& element,
                           double upstream);

}  // namespace lossrt::check
