// One run of a linear cross entropy as plain data, and the ways to make one.
#pragma once

#include <string>
#include <vector>

#include "check/case.h"
#include "check/random.h"

namespace lossrt::test {

using LinearDesc = lossrt_linear_cross_entropy_desc;
using LinearArgs = lossrt_linear_cross_entropy_args;

// Values are dense, and over all classes. An empty optional operand is not passed.
struct LinearCase {
  // What every accumulated output holds before the run.
  static constexpr double kPrior = 0.25;

  LinearDesc desc = tools::initialised(lossrt_linear_cross_entropy_desc_init);
  // Only its flags and host scalars count.
  LinearArgs args = tools::initialised(lossrt_linear_cross_entropy_args_init);
  std::string walk;  // to pin, such as "rows_r8"
  int64_t rows = 0;
  int64_t classes = 0;
  std::vector<int64_t> shards;  // each one's classes
  int64_t misalignment = 0;     // of every operand, in elements

  std::vector<double> hidden, weight, bias;
  std::vector<int64_t> targets;
  std::vector<double> upstream, class_weights, row_weights, upstream_lse, upstream_entropy;
  std::vector<double> normalizer, gradient_scale;

  [[nodiscard]] int32_t logits_dtype() const;
  [[nodiscard]] int32_t gradient_dtype(int32_t kind) const;
  [[nodiscard]] std::string sku() const;
  [[nodiscard]] std::string description() const;

  // Plans for shards of these sizes.
  void shard(std::vector<int64_t> sizes);
};

// A fused mean with a bias and all three gradients. Hidden states, weights and biases have so few
// bits that every logit is exact, in any order of summation. So an oracle knows the computed
// logits, and can hold all that follows to its own tight bounds. Real logits get more bits than 16
// could hold.
LinearCase ordinary_linear(int64_t rows, int64_t features, int64_t classes, int32_t dtype,
                           check::Random& random, int32_t logits_type = LOSSRT_VALUE_TYPE_INPUT);

// A small one, with any options, strides, chunks and shards.
LinearCase random_linear(check::Random& random);

}  // namespace lossrt::test
