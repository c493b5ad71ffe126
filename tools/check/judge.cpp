// Holds a run's outputs to the oracle, within a plan's guarantee.
#include "check/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "check/format.h"
#include "device/elements.h"

namespace lossrt::check {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

double element_or(const std::vector<double>& values, int64_t index, double absent) {
  return values.empty() ? absent : values[index];
}

[[noreturn]] void reject(const char* name, int64_t index, double result, const Expected& expected) {
  throw std::runtime_error(fmt::format("{}[{}] is {:.9g}, not {:.9g} within {:.3g}", name, index,
                                       result, expected.value, expected.bound()));
}

// What every loss shares: upstream gradients, reductions, accumulation and rounding.
class Judge {
 public:
  Judge(const Case& test, const auto& options, const Outputs& outputs, double count,
        ErrorRecord& errors)
      : test_(test),
        outputs_(outputs),
        errors_(errors),
        dtype_(options.dtype),
        loss_dtype_(loss_dtype_of(options.dtype, options.loss_type)),
        reduced_(options.reduction != LOSSRT_REDUCTION_NONE),
        empty_mean_(options.empty_mean == LOSSRT_EMPTY_MEAN_ZERO ? 0 : kNan),
        divisor_(options.reduction == LOSSRT_REDUCTION_MEAN ? test.normalizer.value_or(count) : 1) {
  }

  [[nodiscard]] double divisor() const { return divisor_; }

  [[nodiscard]] double upstream(int64_t index) const {
    if (divisor_ == 0) return 0;
    return element_or(test_.upstream, reduced_ || test_.broadcast_upstream ? 0 : index, 1) *
           test_.gradient_scale.value_or(1) * test_.gradient_scale_value / divisor_;
  }

  void real(Quantity quantity, const char* name, const std::vector<double>& results, int64_t index,
            const Expected& expected) {
    if (results.empty()) return;
    compare(name, index, results[index], expected, tools::real_dtype(dtype_));
    errors_.note(quantity, dtype_, expected, results[index]);
  }

  void gradient(int64_t index, const Expected& expected) {
    compare("gradient", index, outputs_.gradient[index], expected, dtype_);
    errors_.note(Quantity::kGradient, dtype_, expected, outputs_.gradient[index]);
    if (outputs_.targets_gradient.empty()) return;
    compare("-targets_gradient", index, -outputs_.targets_gradient[index], expected, dtype_);
  }

  void term(int64_t index, const Expected& expected) {
    if (reduced_) {
      sum_.add(expected);
    } else {
      loss(Quantity::kLoss, index, expected);
    }
  }

  // A count is exact; a sum of weights is held to the bound of any other sum.
  void divisor_output(double relative) const {
    if (outputs_.divisor.empty()) return;
    const int32_t real = tools::real_dtype(dtype_);
    compare("divisor", 0, outputs_.divisor[0],
            Expected{divisor_, relative * std::abs(divisor_)}.rounded_to(real), real);
  }

  void finish() {
    for (size_t i = 0; i < outputs_.zeroed_padding.size(); ++i) {
      compare("zeroed padding", static_cast<int64_t>(i), outputs_.zeroed_padding[i], {}, dtype_);
    }
    if (!reduced_ || outputs_.loss.empty()) return;
    // With a NaN term and no divisor, two rules apply, and either result is right.
    if (divisor_ == 0 && std::isnan(sum_.divided_by(1).value) && std::isnan(outputs_.loss[0])) {
      return;
    }
    loss(Quantity::kReducedLoss, 0,
         divisor_ == 0 ? Expected{empty_mean_} : sum_.divided_by(divisor_));
  }

 private:
  static void compare(const char* name, int64_t index, double result, const Expected& expected,
                      int32_t stored_as) {
    if (!expected.admits(result, stored_as)) reject(name, index, result, expected);
  }

  void loss(Quantity quantity, int64_t index, Expected expected) {
    if (outputs_.loss.empty()) return;
    expected.value += element_or(test_.prior_loss, index, 0);
    const Expected rounded = expected.rounded_to(loss_dtype_);
    compare("loss", index, outputs_.loss[index], rounded, loss_dtype_);
    // Rounding to a narrow type, or into a prior value, would hide the kernel's own error.
    if (loss_dtype_ == tools::real_dtype(dtype_) && test_.prior_loss.empty()) {
      errors_.note(quantity, dtype_, rounded, outputs_.loss[index]);
    }
  }

  const Case& test_;
  const Outputs& outputs_;
  ErrorRecord& errors_;
  int32_t dtype_;
  int32_t loss_dtype_;
  bool reduced_;
  double empty_mean_;
  double divisor_;
  ExpectedSum sum_;
};

std::span<const double> row_in(const Case& test, const std::vector<double>& values, int64_t row) {
  return std::span(values).subspan(row * test.shape.columns, test.shape.columns);
}

Row row_of(const CrossEntropyCase& test, int64_t row, double upstream) {
  return {
      .logits = row_in(test, test.input, row),
      .target = test.is_soft() ? 0 : test.indices[row],
      .soft_targets = test.is_soft() ? row_in(test, test.targets, row) : std::span<const double>(),
      .class_weights = test.class_weights,
      .row_weight = element_or(test.row_weights, row, 1),
      .upstream = upstream,
      .upstream_lse = element_or(test.upstream_lse, row, 0),
      .upstream_entropy = element_or(test.upstream_entropy, row, 0)};
}

double count_of(const CrossEntropyCase& test) {
  if (test.is_soft()) return static_cast<double>(test.shape.all_rows());
  long double count = 0;
  for (const int64_t target : test.indices) {
    count += divisor_share(test.options, test.shape.columns, target, test.class_weights);
  }
  return static_cast<double>(count);
}

// A masked row need not be looked at, so its target may or may not be counted.
void judge_invalid_count(const CrossEntropyCase& test, int64_t result) {
  int64_t least = 0;
  int64_t most = 0;
  for (int64_t row = 0; row < test.shape.all_rows(); ++row) {
    if (!has_invalid_target(test.options, test.shape.columns, test.indices[row])) continue;
    ++most;
    if (element_or(test.row_weights, row, 1) != 0) ++least;
  }
  if (result < least || result > most) {
    throw std::runtime_error(fmt::format("invalid_count grew by {}, not {}", result, most));
  }
}

// Only the loss and the gradient of an undefined row are specified, but its lse must not look
// healthy, nor its argmax be unsafe to index with.
void judge_undefined_row(const Outputs& outputs, int64_t row, int64_t classes) {
  if (std::isfinite(element_or(outputs.lse, row, kNan))) {
    reject("lse", row, outputs.lse[row], {kNan});
  }
  if (!outputs.argmax.empty() && (outputs.argmax[row] < -1 || outputs.argmax[row] >= classes)) {
    throw std::runtime_error(fmt::format("argmax[{}] is {}", row, outputs.argmax[row]));
  }
}

}  // namespace

void judge(const CrossEntropyCase& test, const Outputs& outputs, const lossrt_guarantee& guarantee,
           ErrorRecord& errors) {
  const int32_t real = tools::real_dtype(test.options.dtype);
  const int64_t classes = test.shape.columns;
  Judge judge(test, test.options, outputs, count_of(test), errors);
  for (int64_t row = 0; row < test.shape.all_rows(); ++row) {
    const RowReference reference =
        reference_row(test.options, row_of(test, row, judge.upstream(row)));
    const Expected loss = expected_loss(guarantee, reference);
    judge.term(row, loss);
    judge.real(Quantity::kLoss, "row_losses", outputs.row_losses, row, loss.rounded_to(real));
    if (reference.state == RowState::kUndefined) {
      judge_undefined_row(outputs, row, classes);
      // A divisor of 0 asks for a gradient of 0, and the row for NaN.
      if (judge.divisor() == 0) continue;
    } else {
      judge.real(Quantity::kLse, "lse", outputs.lse, row, expected_lse(guarantee, reference));
      judge.real(Quantity::kEntropy, "entropy", outputs.entropy, row,
                 expected_entropy(guarantee, reference));
      judge.real(Quantity::kLoss, "z_terms", outputs.z_terms, row,
                 expected_z_term(guarantee, reference).rounded_to(real));
      if (!outputs.argmax.empty() && outputs.argmax[row] != reference.argmax) {
        throw std::runtime_error(
            fmt::format("argmax[{}] is {}, not {}", row, outputs.argmax[row], reference.argmax));
      }
    }
    for (int64_t column = 0; column < std::ssize(reference.gradient); ++column) {
      judge.gradient(row * classes + column, expected_gradient(guarantee, reference, column));
    }
  }
  judge.finish();

  if (outputs.invalid_count) judge_invalid_count(test, *outputs.invalid_count);
  judge.divisor_output(test.class_weights.empty() ? 0 : guarantee.loss_relative);
}

void judge(const DivergenceCase& test, const Outputs& outputs, const lossrt_guarantee& guarantee,
           ErrorRecord& errors) {
  const int64_t rows = test.shape.all_rows();
  const int64_t classes = test.shape.columns;
  Judge judge(test, test.options, outputs,
              static_cast<double>(rows - std::ranges::count(test.row_mask, 0)), errors);
  for (int64_t row = 0; row < rows; ++row) {
    const bool dropped = !test.row_mask.empty() && test.row_mask[row] == 0;
    const double weight = dropped ? 0 : element_or(test.row_weights, row, 1);
    const DivergenceReference reference =
        reference_row(test.options, {row_in(test, test.input, row), row_in(test, test.targets, row),
                                     weight, judge.upstream(row)});
    const Expected loss = expected_loss(guarantee, reference);
    judge.term(row, loss);
    judge.real(Quantity::kLoss, "row_losses", outputs.row_losses, row,
               loss.rounded_to(tools::real_dtype(test.options.dtype)));
    // The bound is partly absolute, but never excuses a divergence below 0.
    if (weight * element_or(outputs.row_losses, row, 0) < 0) {
      reject("row_losses", row, outputs.row_losses[row], {reference.loss});
    }
    if (judge.divisor() == 0 && !std::isfinite(reference.loss)) continue;
    for (int64_t column = 0; column < std::ssize(reference.gradient); ++column) {
      judge.gradient(row * classes + column, expected_gradient(guarantee, reference, column));
    }
  }
  judge.finish();
  judge.divisor_output(0);
}

void judge(const PointwiseCase& test, const Outputs& outputs, const lossrt_guarantee& guarantee,
           ErrorRecord& errors) {
  const int64_t elements = test.shape.elements();
  Judge judge(test, test.options, outputs, static_cast<double>(elements), errors);
  for (int64_t i = 0; i < elements; ++i) {
    // An operand that is smaller than the input repeats.
    const auto factor = [&](const std::vector<double>& of) {
      return of.empty() ? 1 : of[i % of.size()];
    };
    const auto reference = reference_element(test.options, test.input[i], test.targets[i],
                                             factor(test.weights), factor(test.pos_weights));
    judge.term(i, expected_loss(guarantee, reference));
    if (outputs.gradient.empty() || (judge.divisor() == 0 && !std::isfinite(reference.slope)))
      continue;
    judge.gradient(i, expected_gradient(guarantee, reference, judge.upstream(i)));
  }
  judge.finish();
}

void require_identical(const Outputs& first, const Outputs& second) {
  const auto same_bits = [](double a, double b) {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) ||
           (std::isnan(a) && std::isnan(b));
  };
  const auto compare = [&](const char* name, std::vector<double> Outputs::* field) {
    const auto [ours, theirs] = std::ranges::mismatch(first.*field, second.*field, same_bits);
    if ((first.*field).size() != (second.*field).size()) {
      throw std::runtime_error(fmt::format("{} differs in size", name));
    }
    if (ours != (first.*field).end()) {
      throw std::runtime_error(fmt::format("{}[{}] is {:a} in one run and {:a} in another", name,
                                           ours - (first.*field).begin(), *ours, *theirs));
    }
  };
  compare("loss", &Outputs::loss);
  compare("gradient", &Outputs::gradient);
  compare("targets_gradient", &Outputs::targets_gradient);
  compare("row_losses", &Outputs::row_losses);
  compare("lse", &Outputs::lse);
  compare("entropy", &Outputs::entropy);
  compare("z_terms", &Outputs::z_terms);
  compare("divisor", &Outputs::divisor);
  if (first.argmax != second.argmax || first.invalid_count != second.invalid_count) {
    throw std::runtime_error("argmax or invalid_count differs between two runs");
  }
}

}  // namespace lossrt::check
