// The layer in double, around cross entropy's oracle. The case's logits must be exact in their
// type.
#include <cmath>

#include "device/elements.h"
#include "oracle/judge.h"
#include "oracle/oracle.h"

namespace lossrt::tools {
namespace {

// One of the three gradients, summed term by term. It is empty unless the run wrote it.
class Gradient {
 public:
  // On a shard, the output is `count` of the whole gradient's elements from `first` on.
  Gradient(Judge& judge, const std::string& name, int64_t first, int64_t count)
      : judge_(judge),
        prior_(judge.test[name]),
        first_(first),
        output_(judge.output(name, count,
                             judge.test.descriptor.integer(name + "_kind") == LOSSRT_GRADIENT_INPUT
                                 ? judge.test.dtype()
                                 : judge.real)),
        sums_(output_.values.size()) {}

  // Adds slope * factors to the elements from `at` on.
  void add(int64_t at, const Expected& slope, std::span<const double> factors) {
    if (sums_.empty()) return;
    const double error =
        slope.bound() + judge_.guarantee.product_relative * (std::abs(slope.value) + slope.bound());
    for (const double factor : factors) {
      sums_[at].value += slope.value * factor;
      sums_[at++].absolute_part += error * std::abs(factor);
    }
  }

  void hold() {
    for (int64_t i = 0; i < std::ssize(sums_); ++i) {
      Expected sum = sums_[i];
      if (!prior_.empty()) {
        // The prior value is one more term.
        sum.value += prior_[first_ + i];
        sum.absolute_part += judge_.guarantee.product_relative * std::abs(prior_[first_ + i]);
        sum = sum.rounded_to(judge_.real);
      }
      judge_.hold(output_, i, sum.rounded_to(output_.dtype));
    }
  }

 private:
  Judge& judge_;
  const std::vector<double>& prior_;
  int64_t first_;
  Judge::Output output_;
  std::vector<Expected> sums_;
};

}  // namespace

void judge_linear_cross_entropy(Judge& judge) {
  const Case& test = judge.test;
  const auto& desc = test.descriptor.as<lossrt_linear_cross_entropy_desc>();
  const int64_t features = desc.features;
  const ClassRange own = test.own_classes();
  const std::span hidden(test["hidden"]);
  const std::span weight(test["weight"]);
  const std::vector<double>& bias = test["bias"];

  std::vector<double> logits(test.shape.columns);
  const auto logits_of = [&](int64_t row) {
    for (int64_t c = 0; c < test.shape.columns; ++c) {
      double sum = value_or(bias, c, 0);
      for (int64_t k = 0; k < features; ++k) {
        sum += hidden[row * features + k] * weight[c * features + k];
      }
      logits[c] = round_to(stored_dtype(desc.dtype, desc.logits_type), sum);
    }
    return std::span<const double>(logits);
  };

  Gradient of_hidden(judge, "hidden_gradient", 0, test.shape.rows * features);
  Gradient of_weight(judge, "weight_gradient", own.first * features, own.count * features);
  Gradient of_bias(judge, "bias_gradient", own.first, own.count);
  judge_rows(judge, /*strict=*/true, logits_of, [&](int64_t row, auto slopes) {
    // Only a plan that skips dropped rows is given NaN in them.
    if (std::isnan(hidden[row * features]) && !std::isnan(slopes[0].value)) return;
    constexpr double kOne[] = {1};
    for (int64_t c = 0; c < own.count; ++c) {
      const Expected& slope = slopes[own.first + c];
      of_hidden.add(row * features, slope, weight.subspan((own.first + c) * features, features));
      of_weight.add(c * features, slope, hidden.subspan(row * features, features));
      of_bias.add(c, slope, kOne);
    }
  });
  for (Gradient* gradient : {&of_hidden, &of_weight, &of_bias}) gradient->hold();
  judge.hold(judge.output("excess_count", 1, judge.real), 0, {0});
}

}  // namespace lossrt::tools
