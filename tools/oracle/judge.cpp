// Compares outputs with what the oracle expects, and sums the terms of a loss.
#include "oracle/judge.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "device/elements.h"
#include "oracle/oracle.h"
#include "text.h"

namespace lossrt::tools {
namespace {

std::string finding_of(double result, const Expected& expected) {
  return formatted("is {:.9g}, not {:.9g} within {:.3g}", result, expected.value, expected.bound());
}

}  // namespace

WrongValue::WrongValue(std::string_view name, int64_t at, double result, const Expected& expected)
    : std::runtime_error(formatted("{}[{}] {}", name, at, finding_of(result, expected))),
      output(name),
      index(at),
      finding(finding_of(result, expected)) {}

Judge::Judge(const Case& run, const Outputs& outputs, const lossrt_guarantee& promised,
             ErrorRecord& errors)
    : test(run),
      guarantee(promised),
      real(real_dtype(run.dtype())),
      outputs_(outputs),
      errors_(errors),
      upstream_(run["upstream"]),
      prior_loss_(run["loss"]),
      dtype_(run.dtype()),
      reduced_(run.descriptor.integer("reduction") != LOSSRT_REDUCTION_NONE),
      gradient_scale_(value_or(run["gradient_scale"], 0, 1) *
                      static_cast<double>(run.arguments.number("gradient_scale_value"))),
      loss_(output("loss", reduced_ ? 1 : run.terms(),
                   stored_dtype(dtype_, run.descriptor.integer("loss_type")))) {
  // Rounding to a narrow type, or into a prior value, would hide the kernel's own error.
  if (loss_.dtype == real && prior_loss_.empty()) {
    loss_.quantity = reduced_ ? Quantity::kReducedLoss : Quantity::kLoss;
  }
}

Judge::Output Judge::output(std::string_view name, int64_t count, int32_t dtype,
                            std::optional<Quantity> quantity) {
  const auto found = outputs_.find(name);
  if (found == outputs_.end()) return {name, {}, dtype, quantity};
  if (std::ssize(found->second) != count) {
    fail("{} has {} values, not {}", name, found->second.size(), count);
  }
  known_.insert(found->first);
  return {found->first, found->second, dtype, quantity};
}

void Judge::hold(const Output& output, int64_t index, const Expected& expected) {
  if (output.values.empty()) return;
  const double result = output.values[index];
  if (!expected.admits(result, output.dtype))
    throw WrongValue(output.name, index, result, expected);
  if (output.quantity) errors_.note(*output.quantity, dtype_, expected, result);
}

void Judge::set_count(double count) {
  if (test.descriptor.integer("reduction") != LOSSRT_REDUCTION_MEAN) return;
  const auto given = static_cast<double>(test.arguments.number("normalizer_value"));
  divisor_ = value_or(test["normalizer"], 0, std::isnan(given) ? count : given);
}

double Judge::upstream(int64_t index) const {
  return divisor_ == 0 ? 0 : value_or(upstream_, index, 1) * gradient_scale_ / divisor_;
}

void Judge::add_term(int64_t index, const Expected& expected) {
  if (!reduced_) return hold_loss(index, expected);
  sum_ += expected.value;
  relative_sum_ += expected.relative_part;
  absolute_sum_ += expected.absolute_part;
}

void Judge::hold_loss(int64_t index, Expected expected) {
  if (!prior_loss_.empty()) {
    expected.value += prior_loss_[index];
    expected = expected.rounded_to(LOSSRT_DTYPE_F64);  // as that addition has just been
  }
  hold(loss_, index, expected.rounded_to(loss_.dtype));
}

void Judge::finish() {
  if (const auto found = outputs_.find("zeroed_padding"); found != outputs_.end()) {
    const Output padding = output(found->first, std::ssize(found->second), dtype_);
    for (int64_t i = 0; i < std::ssize(padding.values); ++i) hold(padding, i, {0});
  }
  for (const auto& [name, values] : outputs_) {
    if (!known_.contains(name)) fail("the oracle does not know the output {}", name);
  }
  if (!reduced_ || loss_.values.empty()) return;
  if (divisor_ != 0) {
    Expected total = within(sum_ / divisor_, 0, absolute_sum_ / std::abs(divisor_));
    if (std::isfinite(total.value)) total.relative_part = relative_sum_ / std::abs(divisor_);
    return hold_loss(0, total);
  }
  // With a NaN term and no divisor, two rules apply, and either result is right.
  if (std::isnan(sum_) && std::isnan(loss_.values[0])) return;
  hold_loss(0, {test.descriptor.integer("empty_mean") == LOSSRT_EMPTY_MEAN_ZERO ? 0 : kNan});
}

void judge(const Case& test, const Outputs& outputs, const lossrt_guarantee& guarantee,
           ErrorRecord& errors) {
  Judge judge(test, outputs, guarantee, errors);
  test.family->judge(judge);
  judge.finish();
}

void require_identical(const Outputs& first, const Outputs& second) {
  const auto same_bits = [](double a, double b) {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) ||
           (std::isnan(a) && std::isnan(b));
  };
  if (first.size() != second.size()) fail("two runs have different outputs");
  for (const auto& [name, values] : first) {
    if (!second.contains(name) || second.at(name).size() != values.size()) {
      fail("{} differs in size", name);
    }
    const auto [ours, theirs] = std::ranges::mismatch(values, second.at(name), same_bits);
    if (ours == values.end()) continue;
    fail("{}[{}] is {:a} in one run and {:a} in another", name, ours - values.begin(), *ours,
         *theirs);
  }
}

}  // namespace lossrt::tools
