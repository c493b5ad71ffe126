// The C++ binding, on the host.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <utility>

#include "lossrt.hpp"

namespace lossrt {
namespace {

static_assert(!std::is_copy_constructible_v<Context>);
static_assert(std::is_nothrow_move_constructible_v<Plan<PointwiseDesc>>);
static_assert(!std::is_assignable_v<Dtype&, Pass>);

template <class Call>
Error error_of(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  return {Status::kOk, ""};
}

TEST(Cpp, AMovedPlanOutlivesItsContextAndGivesLossAndGradient) {
  auto first =
      Context::host().select(CrossEntropyDesc{.rows = 1, .classes = 2, .pass = Pass::kFused});
  const auto plan = std::move(first);
  std::array logits{3.0F, 3.0F};
  const int64_t target = 0;
  float loss = 0;
  plan.run({.logits = logits.data(), .targets = &target, .loss = &loss, .gradient = logits.data()});
  EXPECT_FLOAT_EQ(loss, std::log(2.0F));
  EXPECT_EQ(logits, (std::array{-0.5F, 0.5F}));
}

TEST(Cpp, APlanTellsWhatItIsAndPromises) {
  const Context host = Context::host();
  const auto plan = host.select(
      CrossEntropyDesc{.rows = 5, .classes = 7, .dtype = Dtype::kF64, .has_argmax = true},
      {.batch_invariant = true});
  EXPECT_EQ(host.info().backend, Backend::kHost);
  EXPECT_TRUE(plan.sku().starts_with("cross_entropy.forward.f64."));
  EXPECT_EQ(plan.info().loss, Loss::kCrossEntropy);
  EXPECT_EQ(plan.workspace_size(), 0);
  EXPECT_EQ(plan.precision_guarantee().arithmetic_dtype, Dtype::kF64);
  EXPECT_TRUE(plan.precision_guarantee().batch_invariant);
  EXPECT_EQ(plan.desc().classes, 7);
  EXPECT_TRUE(plan.desc().has_argmax);
  EXPECT_FALSE(plan.describe().empty());
}

TEST(Cpp, APlanListsItsOperandsAsPlannedOrForARun) {
  const Context host = Context::host();
  const auto plan = host.select(CrossEntropyDesc{.rows = 5, .classes = 7, .logits_row_stride = 8});
  const auto planned = plan.operands();
  EXPECT_STREQ(planned.at(0).name, "logits");
  EXPECT_EQ(planned.at(0).bytes, 39 * sizeof(float));
  EXPECT_EQ(planned.at(1).element_type, ElementType::kI64);
  EXPECT_EQ(planned.back().usage, OperandUsage::kRefused);
  EXPECT_EQ(plan.operands({.rows = 2}).at(0).lines, 2);
  EXPECT_TRUE(host.select(RescaleDesc{}).operands({.columns = 3}).at(0).written);
}

TEST(Cpp, ATunedSkuIsACandidateAndCanBePinned) {
  const Context host = Context::host();
  const PointwiseDesc desc{.columns = 2, .reduction = Reduction::kSum};
  const std::array input{0.5F, 3.0F};
  const std::array targets{0.0F, 1.0F};
  float loss = 0;
  const PointwiseArgs args{.input = input.data(), .targets = targets.data(), .loss = &loss};

  const char* sku = host.tune(desc, args);
  EXPECT_STREQ(host.candidates(desc).at(0), sku);
  loss = 0;
  host.select(desc, {.sku = sku}).run(args);
  EXPECT_EQ(loss, 1.625F);
}

TEST(Cpp, RescaleMultipliesTheGradient) {
  std::array gradient{1.0, -2.0};
  const double upstream = 3;
  Context::host()
      .select(RescaleDesc{.dtype = Dtype::kF64})
      .run({.gradient = gradient.data(), .upstream = &upstream, .columns = 2});
  EXPECT_EQ(gradient, (std::array{3.0, -6.0}));
}

TEST(Cpp, LinearCrossEntropyGivesAllThreeGradients) {
  const auto plan = Context::host().select(
      LinearCrossEntropyDesc{.rows = 1,
                             .features = 1,
                             .classes = 2,
                             .pass = Pass::kFused,
                             .hidden_gradient_kind = GradientKind::kInput,
                             .weight_gradient_kind = GradientKind::kAccumulated,
                             .bias_gradient_kind = GradientKind::kReal,
                             .has_bias = true});
  const float hidden = 2;
  const std::array weight{1.0F, 4.0F}, bias{6.0F, 0.0F};  // both logits are 8
  const int64_t target = 0;
  float loss = 0, hidden_gradient = 0;
  std::array weight_gradient{10.0F, 10.0F}, bias_gradient{0.0F, 0.0F};
  std::vector<std::byte> workspace(plan.workspace_size());
  plan.run({.hidden = &hidden,
            .weight = weight.data(),
            .bias = bias.data(),
            .targets = &target,
            .loss = &loss,
            .hidden_gradient = &hidden_gradient,
            .weight_gradient = weight_gradient.data(),
            .bias_gradient = bias_gradient.data()},
           workspace.data(), workspace.size());
  EXPECT_FLOAT_EQ(loss, std::log(2.0F));
  EXPECT_EQ(hidden_gradient, 1.5F);
  EXPECT_EQ(weight_gradient, (std::array{9.0F, 11.0F}));
  EXPECT_EQ(bias_gradient, (std::array{-0.5F, 0.5F}));
}

TEST(Cpp, RunShardedCallsTheAllGatherBetweenSteps) {
  const auto plan = Context::host().select(CrossEntropyDesc{
      .rows = 1, .classes = 3, .pass = Pass::kFused, .shards = 2, .total_classes = 4});
  const std::array logits{5.0F, 5.0F, 5.0F};
  const int64_t target = 0;
  const size_t part = plan.info().exchange_bytes;
  std::vector<std::byte> mine(part), gathered(2 * part);
  float loss = 0, gradient = 0;
  int calls = 0;
  plan.run_sharded({.logits = logits.data(),
                    .targets = &target,
                    .loss = &loss,
                    .gradient = &gradient,
                    .classes = 1,
                    .own_statistics = mine.data(),
                    .all_statistics = gathered.data()},
                   [&](const void* own, void* all, size_t bytes) {
                     ++calls;
                     std::memcpy(all, own, bytes);
                     plan.run({.logits = logits.data(),
                               .targets = &target,
                               .first_class = 1,
                               .own_statistics = static_cast<std::byte*>(all) + bytes});
                   });
  EXPECT_EQ(calls, 1);
  EXPECT_FLOAT_EQ(loss, std::log(4.0F));
  EXPECT_FLOAT_EQ(gradient, -0.75F);
}

TEST(Cpp, AWeightedHuberLossGivesBothGradients) {
  const std::array input{1.0F, 5.0F}, targets{0.0F, 0.0F}, weights{4.0F, 0.5F};
  std::array<float, 2> gradient{}, targets_gradient{};
  float loss = 0;
  Context::host()
      .select(PointwiseDesc{.columns = 2,
                            .delta = 2,
                            .loss = Loss::kHuber,
                            .pass = Pass::kFused,
                            .reduction = Reduction::kSum,
                            .has_weights = true,
                            .has_targets_gradient = true})
      .run({.input = input.data(),
            .targets = targets.data(),
            .loss = &loss,
            .gradient = gradient.data(),
            .targets_gradient = targets_gradient.data(),
            .weights = weights.data()});
  EXPECT_EQ(loss, 6);
  EXPECT_EQ(gradient, (std::array{4.0F, 1.0F}));
  EXPECT_EQ(targets_gradient, (std::array{-4.0F, -1.0F}));
}

TEST(Cpp, AForwardKlGivesTheStudentsGradient) {
  const std::array logits{0.0, 0.0}, teacher{1.0, -HUGE_VAL};
  std::array<double, 2> gradient{};
  double loss = 0;
  Context::host()
      .select(DivergenceDesc{
          .rows = 1, .classes = 2, .temperature = 2, .pass = Pass::kFused, .dtype = Dtype::kF64})
      .run({.logits = logits.data(),
            .teacher = teacher.data(),
            .loss = &loss,
            .gradient = gradient.data()});
  EXPECT_DOUBLE_EQ(loss, std::log(2.0));
  EXPECT_EQ(gradient, (std::array{-0.25, 0.25}));
}

TEST(Cpp, ARefusalThrowsItsStatusAndNamesTheField) {
  const Context host = Context::host();
  const Error error = error_of([&] { host.select(CrossEntropyDesc{.rows = 1}); });
  EXPECT_EQ(error.status(), Status::kOutOfRange);
  EXPECT_TRUE(std::string_view(error.what()).starts_with("LOSSRT_STATUS_OUT_OF_RANGE: classes"));

  const PointwiseDesc desc{.columns = 1};
  EXPECT_EQ(error_of([&] { host.select(desc, {.sku = "none"}); }).status(), Status::kUnknownSku);
  EXPECT_EQ(error_of([&] { host.select(desc).run({}); }).status(), Status::kNullPointer);
  EXPECT_NE(error_of([] { Context::cuda(device_count()); }).status(), Status::kOk);
  EXPECT_NE(error_of([] { Context::from_cuda_context(nullptr); }).status(), Status::kOk);
}

}  // namespace
}  // namespace lossrt
