// What tests with values of their own expect of a result.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "fixture.h"

namespace lossrt::test {

inline constexpr double kInf = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

inline testing::AssertionResult near(double result, double expected, double relative = 2e-5) {
  if (std::abs(result - expected) <= relative * std::abs(expected)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << result << " is not " << expected;
}

inline bool all_zero(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return value == 0; });
}
inline bool all_nan(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isnan(value); });
}

inline double dot(const std::vector<double>& first, const std::vector<double>& second) {
  double sum = 0;
  for (size_t i = 0; i < std::min(first.size(), second.size()); ++i) sum += first[i] * second[i];
  return sum;
}

// Compares the gradient with central differences of `objective`, a function of a forward pass.
template <typename AnyCase>
void expect_derivative(Runner& runner, AnyCase test, const auto& objective) {
  constexpr double kStep = 1e-5;
  const std::vector<double> gradient = runner.run(test).gradient;
  test.options.pass = LOSSRT_PASS_FORWARD;
  test.upstream.clear();
  if constexpr (std::is_same_v<AnyCase, CrossEntropyCase>) {
    test.upstream_lse.clear();
    test.upstream_entropy.clear();
  }
  for (size_t i = 0; i < gradient.size(); ++i) {
    const auto moved_by = [&](double step) {
      AnyCase moved = test;
      moved.input[i] += step;
      return objective(runner.run(moved));
    };
    EXPECT_NEAR((moved_by(kStep) - moved_by(-kStep)) / (2 * kStep), gradient[i], 1e-8)
        << "element " << i << " of " << describe(test);
  }
}

}  // namespace lossrt::test
