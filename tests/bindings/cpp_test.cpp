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
