// The checks themselves must notice what they claim to.
#include <cmath>

#include "check/judge.h"
#include "fixture.h"

namespace lossrt::test {
namespace {

TEST(Oracle, KeepsItsAccuracyOnConfidentRowsAndUnderOffsets) {
  auto desc = tools::initialised(lossrt_cross_entropy_desc_init);
  desc.pass = LOSSRT_PASS_FUSED;
  const std::vector<double> logits{0x1p40 + 60, 0x1p40};
  const RowReference row = reference_row(desc, {.logits = logits, .target = 0});
  EXPECT_DOUBLE_EQ(row.loss, std::exp(-60));
  EXPECT_DOUBLE_EQ(row.entropy, 61 * std::exp(-60));
  EXPECT_DOUBLE_EQ(row.gradient[0], -std::exp(-60));
}

TEST(Oracle, RejectsAnErrorInAnyOutput) {
  const tools::Device host("host");
  CrossEntropyCase test = ordinary_cross_entropy({1, 1, 3});
  test.options.z_loss = 0.1;
  test.options.has_entropy = test.options.has_argmax = 1;
  test.input = {1, 2, 0.5};
  const Outputs right = Runner(host).check(test);
  const lossrt_guarantee guarantee = tools::guarantee_of(plan_for(host, test));
  ErrorRecord errors;

  for (const auto field : {&Outputs::loss, &Outputs::gradient, &Outputs::row_losses, &Outputs::lse,
                           &Outputs::entropy, &Outputs::z_terms, &Outputs::divisor}) {
    for (const double factor : {1.0002, double{NAN}, double{INFINITY}}) {
      Outputs wrong = right;
      (wrong.*field).at(0) *= factor;
      EXPECT_THROW(judge(test, wrong, guarantee, errors), std::runtime_error);
      EXPECT_THROW(require_identical(right, wrong), std::runtime_error);
    }
  }
  Outputs wrong = right;
  wrong.argmax = {0};
  EXPECT_THROW(judge(test, wrong, guarantee, errors), std::runtime_error);
}

TEST(Oracle, RejectsAnErrorInADivergenceOrAPointwiseLoss) {
  const tools::Device host("host");
  const auto expect_noticed = [&](auto test,
                                  const std::vector<std::vector<double> Outputs::*>& fields) {
    round_to_storage(test);
    const Outputs right = Runner(host).check(test);
    ErrorRecord errors;
    for (const auto field : fields) {
      Outputs wrong = right;
      (wrong.*field).at(0) *= 1.003;
      EXPECT_THROW(judge(test, wrong, tools::guarantee_of(plan_for(host, test)), errors),
                   std::runtime_error)
          << test.options.loss;
    }
  };
  for (const int32_t loss : kDivergences) {
    DivergenceCase test = ordinary_divergence(loss, {1, 1, 2});
    test.input = {1, 0};
    test.targets = {0, 2};
    expect_noticed(test,
                   {&Outputs::loss, &Outputs::row_losses, &Outputs::gradient, &Outputs::divisor});
  }
  PointwiseCase test = ordinary_pointwise({1, 1, 1});
  test.targets = {0.25};
  test.input = {2};
  for (const int32_t loss : kPointwiseLosses) {
    test.options.loss = loss;
    test.options.has_targets_gradient = is_regression(loss) ? 1 : 0;
    expect_noticed(test, {&Outputs::loss, &Outputs::gradient});
    if (is_regression(loss)) expect_noticed(test, {&Outputs::targets_gradient});
  }
}

TEST(Oracle, NoticesAWriteToAGuardToPaddingOrToAnInput) {
  const tools::Device host("host");
  CrossEntropyCase test = ordinary_cross_entropy({1, 2, 3});
  test.gradient_at.padding = 1;
  Prepared run(host, test);
  for (const int element : {-1, 3, 7}) {
    run.restage();
    static_cast<float*>(run.staged.args.gradient)[element] = 0;
    EXPECT_THROW(run.staged.collect(), std::runtime_error) << element;
  }
  run.restage();
  *static_cast<float*>(const_cast<void*>(run.staged.args.logits)) = 1234;
  EXPECT_THROW(run.staged.collect(), std::runtime_error);
}

}  // namespace
}  // namespace lossrt::test
