// The layer in double, around cross entropy's oracle.
#include "linear_oracle.h"

#include <cmath>

#include "check/format.h"
#include "device/elements.h"

namespace lossrt::test {
namespace {

using namespace check;  // NOLINT(google-build-using-namespace): the oracle's vocabulary

lossrt_cross_entropy_desc options_of(const LinearDesc& desc) {
  auto options = tools::initialised(lossrt_cross_entropy_desc_init);
  options.pass = desc.pass;
  options.dtype = desc.dtype;
  options.ignore_index = desc.ignore_index;
  options.invalid_target = desc.invalid_target;
  options.label_smoothing = desc.label_smoothing;
  options.z_loss = desc.z_loss;
  options.softcap = desc.softcap;
  options.logit_scale = desc.logit_scale;
  return options;
}

double value_or(const std::vector<double>& values, int64_t index, double otherwise) {
  return values.empty() ? otherwise : values[values.size() == 1 ? 0 : index];
}

double divisor_of(const LinearCase& test) {
  if (test.desc.reduction != LOSSRT_REDUCTION_MEAN) return 1;
  if (test.desc.has_normalizer) return value_or(test.normalizer, 0, test.args.normalizer_value);
  double divisor = 0;
  for (const int64_t target : test.targets) {
    divisor += divisor_share(options_of(test.desc), test.classes, target, test.class_weights);
  }
  return divisor;
}

RowReference reference_of(const LinearCase& test, int64_t row, double divisor) {
  const int64_t features = test.desc.features;
  std::vector<double> logits(test.classes);
  for (int64_t c = 0; c < test.classes; ++c) {
    logits[c] = value_or(test.bias, c, 0);
    for (int64_t k = 0; k < features; ++k) {
      logits[c] += test.hidden[(row * features) + k] * test.weight[(c * features) + k];
    }
    logits[c] = tools::round_to(test.logits_dtype(), logits[c]);
  }
  const double upstream = value_or(test.upstream, row, 1) * value_or(test.gradient_scale, 0, 1) *
                          test.args.gradient_scale_value;
  return reference_row(options_of(test.desc),
                       {.logits = logits,
                        .target = test.targets[row],
                        .class_weights = test.class_weights,
                        .row_weight = value_or(test.row_weights, row, 1),
                        .upstream = divisor == 0 ? 0 : upstream / divisor,
                        .upstream_lse = value_or(test.upstream_lse, row, 0),
                        .upstream_entropy = value_or(test.upstream_entropy, row, 0)});
}

Expected stored(Expected value, bool accumulated, int32_t dtype) {
  if (accumulated) {
    value.value += LinearCase::kPrior;
    value = value.rounded_to(tools::real_dtype(dtype));
  }
  return value.rounded_to(dtype);
}

Expected scalar_loss(const LinearDesc& desc, const std::vector<Expected>& losses, double divisor) {
  ExpectedSum sum;
  for (const Expected& loss : losses) sum.add(loss);
  if (divisor != 0) return sum.divided_by(divisor).rounded_to(tools::real_dtype(desc.dtype));
  const bool reported = std::isnan(sum.divided_by(1).value);
  return {desc.empty_mean == LOSSRT_EMPTY_MEAN_ZERO && !reported ? 0 : std::nan("")};
}

}  // namespace

ByOutput<Expected> expect_linear(const LinearCase& test, const lossrt_guarantee& guarantee,
                                 int64_t first, int64_t count) {
  const LinearDesc& desc = test.desc;
  const int64_t features = desc.features;
  const double divisor = divisor_of(test);
  ByOutput<Expected> all;
  auto& of_hidden = all["hidden_gradient"] = std::vector<Expected>(test.rows * features);
  auto& of_weight = all["weight_gradient"] = std::vector<Expected>(count * features);
  auto& of_bias = all["bias_gradient"] = std::vector<Expected>(count);
  all["divisor"] = {{divisor}};
  all["invalid_count"] = {{0}};

  for (int64_t row = 0; row < test.rows; ++row) {
    const RowReference reference = reference_of(test, row, divisor);
    all["row_losses"].push_back(expected_loss(guarantee, reference));
    all["lse"].push_back(expected_lse(guarantee, reference));
    all["entropy"].push_back(expected_entropy(guarantee, reference));
    all["z_terms"].push_back(expected_z_term(guarantee, reference));
    all["argmax"].push_back({static_cast<double>(reference.argmax)});
    if (value_or(test.row_weights, row, 1) != 0) {
      all["invalid_count"][0].value +=
          has_invalid_target(options_of(desc), test.classes, test.targets[row]);
    }
    for (int64_t c = 0; c < count && desc.pass != LOSSRT_PASS_FORWARD; ++c) {
      const Expected slope = expected_gradient(guarantee, reference, first + c);
      const double error =
          slope.bound() + (guarantee.product_relative * (std::abs(slope.value) + slope.bound()));
      const auto add = [&](Expected& sum, double factor) {
        sum.value += slope.value * factor;
        sum.absolute_part += error * std::abs(factor);
      };
      add(of_bias[c], 1);
      for (int64_t k = 0; k < features; ++k) {
        add(of_hidden[(row * features) + k], test.weight[((first + c) * features) + k]);
        add(of_weight[(c * features) + k], test.hidden[(row * features) + k]);
      }
    }
  }

  for (const auto& [gradient, kind] : {std::pair{&of_hidden, desc.hidden_gradient_kind},
                                       {&of_weight, desc.weight_gradient_kind},
                                       {&of_bias, desc.bias_gradient_kind}}) {
    const bool accumulated = kind == LOSSRT_GRADIENT_ACCUMULATED;
    for (Expected& element : *gradient) {
      // The prior value is one more term.
      if (accumulated) element.absolute_part += guarantee.product_relative * LinearCase::kPrior;
      element = stored(element, accumulated, test.gradient_dtype(kind));
    }
  }
  all["loss"] = all["row_losses"];
  if (desc.reduction != LOSSRT_REDUCTION_NONE)
    all["loss"] = {scalar_loss(desc, all["loss"], divisor)};
  for (Expected& loss : all["loss"]) {
    loss = stored(loss, test.args.accumulate_loss, loss_dtype_of(desc.dtype, desc.loss_type));
  }
  return all;
}

}  // namespace lossrt::test
