// Values at the ends of their ranges, against formulas that are written out here.
#include <cmath>

#include "device/elements.h"
#include "fixture.h"

namespace lossrt::test {
namespace {

using tools::initialised;
using Values = std::vector<double>;

class Extremes : public OnDevice {
 protected:
  void* upload(int32_t dtype, const Values& values) {
    return buffers_.emplace_back(device(), tools::encode(dtype, values)).data();
  }

  // Runs a backward pass, and returns the buffer that was uploaded last.
  template <class Desc>
  Values run(Desc desc, const typename tools::Calls<Desc>::Args& args) {
    desc.pass = LOSSRT_PASS_BACKWARD;
    desc.reduction = LOSSRT_REDUCTION_SUM;
    const tools::Plan plan = tools::select_plan(device().context(), desc);
    guarantee_ = tools::guarantee_of(plan);
    tools::require_ok(tools::Calls<Desc>::run(plan.get(), &args, nullptr, 0, nullptr));
    return tools::decode(desc.dtype, buffers_.back().download());
  }

  std::vector<tools::Buffer> buffers_;
  lossrt_guarantee guarantee_{};
};
LOSSRT_TEST_ON(Extremes, "host", "cuda");

long double softplus(long double x) {
  return std::max(x, 0.0L) + std::log1p(std::exp(-std::abs(x)));
}

TEST_P(Extremes, AnF64GradientSurvivesAProbabilityBelowTheNormalNumbers) {
  const Values logits{-700, -708.5, -709, -712, -720};
  constexpr double kScale = 1e6;
  const auto expect_probabilities = [&](const Values& gradient) {
    for (size_t i = 0; i < logits.size(); ++i) {
      const auto right =
          static_cast<double>(kScale * std::exp(static_cast<long double>(logits[i])));
      EXPECT_NEAR(gradient[i], right, 1e-9 * right) << logits[i];
    }
  };
  auto binary = initialised(lossrt_pointwise_desc_init);
  binary.loss = LOSSRT_LOSS_BCE_WITH_LOGITS;
  binary.dtype = LOSSRT_DTYPE_F64;
  binary.columns = std::ssize(logits);
  auto args = initialised(lossrt_pointwise_args_init);
  args.gradient_scale_value = kScale;
  args.targets = upload(LOSSRT_DTYPE_F64, Values(logits.size()));
  args.input = args.gradient = upload(LOSSRT_DTYPE_F64, logits);
  expect_probabilities(run(binary, args));

  Values row = logits;
  row.push_back(0);
  auto classes = initialised(lossrt_divergence_desc_init);
  classes.dtype = LOSSRT_DTYPE_F64;
  classes.rows = 1;
  classes.classes = std::ssize(row);
  auto of_row = initialised(lossrt_divergence_args_init);
  of_row.gradient_scale_value = kScale;
  of_row.teacher = upload(LOSSRT_DTYPE_F64, {-1e4, -1e4, -1e4, -1e4, -1e4, 0});
  of_row.logits = of_row.gradient = upload(LOSSRT_DTYPE_F64, row);
  expect_probabilities(run(classes, of_row));
}

TEST_P(Extremes, ABinaryTargetsGradientMeetsItsBoundHoweverConfidentTheLogit) {
  constexpr double kPosWeight = 2.5;
  for (const int32_t dtype :
       {LOSSRT_DTYPE_F16, LOSSRT_DTYPE_BF16, LOSSRT_DTYPE_F32, LOSSRT_DTYPE_F64}) {
    Values logits;
    Values targets;
    for (const double size : {0.0, 1e-3, 0.5, 2.75, 17.0, 86.0, 90.0, 200.0, 800.0}) {
      for (const double target : {0.0, 1e-40, 1e-37, 1e-3, 0.5, 0.75, 1.0}) {
        logits.insert(logits.end(), {tools::round_to(dtype, size), tools::round_to(dtype, -size)});
        targets.insert(targets.end(), 2, tools::round_to(dtype, target));
      }
    }
    // A gamma of -1 stands for BCE.
    for (const double gamma : {-1.0, 0.0, 0.01, 0.5, 2.0, 16.0}) {
      auto desc = initialised(lossrt_pointwise_desc_init);
      desc.loss = gamma < 0 ? LOSSRT_LOSS_BCE_WITH_LOGITS : LOSSRT_LOSS_SIGMOID_FOCAL;
      desc.gamma = gamma;
      desc.dtype = dtype;
      desc.columns = std::ssize(logits);
      desc.has_targets_gradient = 1;
      desc.has_pos_weights = gamma < 0 ? 1 : 0;
      auto args = initialised(lossrt_pointwise_args_init);
      args.broadcast_pos_weights = 1;
      if (gamma < 0) args.pos_weights = upload(tools::real_dtype(dtype), {kPosWeight});
      args.input = args.gradient = upload(dtype, logits);
      args.targets = args.targets_gradient = upload(dtype, targets);
      const Values gradient = run(desc, args);

      for (size_t i = 0; i < logits.size(); ++i) {
        const long double x = logits[i];
        const long double t = targets[i];
        const long double p = std::exp(-softplus(-x));
        const long double q = std::exp(-softplus(x));
        const long double bce = (t * softplus(-x)) + ((1 - t) * softplus(x));
        const long double miss = (p * (1 - t)) + (q * t);
        const long double alpha = (0.25 * t) + (0.75 * (1 - t));
        const long double right =
            gamma < 0 ? (kPosWeight * softplus(-x)) - softplus(x)
                      : std::pow(miss, gamma) *
                            ((-0.5 * bce) + (alpha * ((gamma * bce * (q - p) / miss) - x)));
        const long double terms = (gamma < 0 ? kPosWeight : 1 + gamma) * (1 + std::abs(x));
        EXPECT_LE(std::abs(gradient[i] - right), (guarantee_.gradient_relative * std::abs(right)) +
                                                     guarantee_.gradient_absolute +
                                                     (guarantee_.gradient_cancellation * terms))
            << "dtype " << dtype << " gamma " << gamma << " at " << x << ", " << t;
      }
    }
  }
}

TEST_P(Extremes, JensenShannonIsTheForwardKlAtBeta0AndTheReverseAt1) {
  const double log3 = std::log(3.0);
  for (const auto& [beta, right] : {std::pair{0.0, 0.25}, {1.0, 0.1875 * log3}}) {
    auto desc = initialised(lossrt_divergence_desc_init);
    desc.loss = LOSSRT_LOSS_JENSEN_SHANNON;
    desc.beta = beta;
    desc.rows = 1;
    desc.classes = 2;
    auto args = initialised(lossrt_divergence_args_init);
    args.teacher = upload(desc.dtype, {0, 0});
    args.logits = args.gradient = upload(desc.dtype, {0, log3});
    EXPECT_NEAR(run(desc, args)[1], right, 1e-6);
  }
}

TEST_P(Extremes, ALogitScaleGetsTheBoundThatIsDerivedForIt) {
  const auto bound_of = [&](auto desc, double scale) {
    desc.rows = desc.classes = 1;
    if constexpr (requires { desc.features; }) desc.features = 1;
    desc.logit_scale = scale;
    return tools::guarantee_of(tools::select_plan(device().context(), desc)).loss_relative;
  };
  EXPECT_EQ(bound_of(initialised(lossrt_cross_entropy_desc_init), 1), 2e-5);
  EXPECT_EQ(bound_of(initialised(lossrt_cross_entropy_desc_init), 0.7), 2.4e-5);
  EXPECT_EQ(bound_of(initialised(lossrt_linear_cross_entropy_desc_init), 0.7), 2.4e-5);
}

}  // namespace
}  // namespace lossrt::test
