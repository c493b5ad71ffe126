// Holds a run's outputs to the oracle, within a plan's guarantee.
#pragma once

#include "model/case.h"
#include "oracle/expected.h"

namespace lossrt::tools {

struct WrongValue : std::runtime_error {
  WrongValue(std::string_view name, int64_t at, double result, const Expected& expected);

  std::string output;
  int64_t index;
  std::string finding;  // "is 1, not 2 within 0.1"
};

// The case must hold stored values: see round_to_storage. Throws at the first output that breaks
// its bound, and for one that the oracle does not know.
void judge(const Case& test, const Outputs& outputs, const lossrt_guarantee& guarantee,
           ErrorRecord& errors);

// Throws, naming the output, unless the bits are the same. All NaNs count as one.
void require_identical(const Outputs& first, const Outputs& second);

// What every family's oracle shares: upstream gradients, reductions, accumulation and rounding.
class Judge {
 public:
  struct Output {
    std::string_view name;
    std::span<const double> values;  // empty if the run did not ask for it
    int32_t dtype;
    std::optional<Quantity> quantity;  // under which its errors are recorded
  };

  Judge(const Case& run, const Outputs& outputs, const lossrt_guarantee& promised,
        ErrorRecord& errors);

  // Throws if the run wrote it with another count.
  Output output(std::string_view name, int64_t count, int32_t dtype,
                std::optional<Quantity> quantity = {});
  void hold(const Output& output, int64_t index, const Expected& expected);

  // What a mean without a normalizer divides by. Call it before the next two.
  void set_count(double count);
  double divisor() const { return divisor_; }
  // Of one term, with the gradient scale and the divisor.
  double upstream(int64_t index) const;

  // One term of the loss.
  void add_term(int64_t index, const Expected& expected);
  void finish();

  const Case& test;
  const lossrt_guarantee& guarantee;
  const int32_t real;

 private:
  void hold_loss(int64_t index, Expected expected);

  const Outputs& outputs_;
  ErrorRecord& errors_;
  std::set<std::string_view> known_;
  const std::vector<double>& upstream_;
  const std::vector<double>& prior_loss_;
  int32_t dtype_;
  bool reduced_;
  double gradient_scale_;
  double divisor_ = 1;
  Output loss_;
  // Of the terms, and of the two parts of their bounds.
  long double sum_ = 0, relative_sum_ = 0, absolute_sum_ = 0;
};

}  // namespace lossrt::tools
