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
