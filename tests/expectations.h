// For tests with values of their own: making their rows, and what they expect of a result.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "fixture.h"

namespace lossrt::test {

inline constexpr double kInf = kInfinity;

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

// Compares each gradient with central differences of the outputs, under their upstream gradients.
inline void expect_derivatives(Runner& runner, const Case& test) {
  constexpr double kStep = 1e-5;
  const auto objective = [&](const std::string& operand, size_t index, double step) {
    Case moved = in_pass(test, LOSSRT_PASS_FORWARD);
    moved[operand][index] += step;
    double sum = 0;
    for (const auto& [name, values] : runner.run(moved)) {
      const std::string upstream = name == "loss" ? "upstream" : "upstream_" + name;
      if (test.values.contains(upstream)) sum += dot(test[upstream], values);
    }
    return sum;
  };
  for (const auto& [name, gradient] : runner.run(test)) {
    for (size_t i = 0; is_gradient(name) && i < gradient.size(); ++i) {
      const std::string& operand = source_of(*test.family, name);
      EXPECT_NEAR((objective(operand, i, kStep) - objective(operand, i, -kStep)) / (2 * kStep),
                  gradient[i], 1e-8)
          << name << "[" << i << "] of " << describe(test);
    }
  }
}

// A row's first and last values, and the one between them.
struct RowValues {
  double first, rest, last;
};

// A walk, at a class count that takes it through more than one step.
struct Site {
  std::string walk;
  int64_t classes;
  int32_t layout = LOSSRT_LAYOUT_CLASSES_LAST;
};

// Calls `body` with no rows yet for each site, in each way of copying that the device has.
template <typename Rows>
void on_walks(Runner& runner, const std::vector<Site>& sites, const auto& body) {
  for (const Site& site : sites) {
    const bool clustered = site.walk.ends_with("_c2");
    const bool copies = !site.walk.starts_with("strided");
    const int architecture = runner.device().info().architecture;
    std::vector<std::string> walks;
    if (architecture >= 90 || !copies) walks.push_back(site.walk);
    if (copies && !clustered) walks.push_back(site.walk + "_async");
    if (architecture == 0) walks = {"host"};
    for (const std::string& walk : walks) {
      SCOPED_TRACE(walk + " with " + std::to_string(site.classes) + " classes");
      Rows rows(runner, walk, site.classes);
      rows.descriptor.set_if_present("layout", site.layout);
      body(rows);
    }
  }
}

// Rows that a test fills in, and runs on one walk in each pass, under the oracle's eye too.
template <typename AnyCase>
class HandMadeRows : public AnyCase {
 public:
  HandMadeRows(Runner& runner, std::string walk, int64_t classes)
      : runner_(runner), walk_(std::move(walk)) {
    this->shape = {1, 0, classes};
    this->desc().reduction = LOSSRT_REDUCTION_NONE;
  }

  Outputs check(int32_t pass) {
    Case test = in_pass(static_cast<const Case&>(*this), pass);
    pin_walk(runner_.device(), test, walk_);
    return runner_.check(std::move(test));
  }
  Outputs run() {
    check(LOSSRT_PASS_FORWARD);
    check(LOSSRT_PASS_BACKWARD);
    return check(LOSSRT_PASS_FUSED);
  }

  std::span<const double> gradient_of(const Outputs& outputs, int64_t row) const {
    return std::span(outputs.at("gradient"))
        .subspan(row * this->shape.columns, this->shape.columns);
  }

 protected:
  void append(std::string_view operand, RowValues row) {
    std::vector<double>& all = (*this)[operand];
    all.push_back(row.first);
    all.insert(all.end(), this->shape.columns - 2, row.rest);
    all.push_back(row.last);
  }

 private:
  Runner& runner_;
  std::string walk_;
};

}  // namespace lossrt::test
