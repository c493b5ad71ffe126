// What a plan says about itself, and the calls that choose one: candidates, pinning, caps, tune.
#include <algorithm>
#include <bit>
#include <set>
#include <thread>

#include "fixture.h"
#include "probe.h"

namespace lossrt::test {
namespace {

TEST(Status, EachHasItsOwnNameAndEachThreadItsOwnMessage) {
  std::set<std::string> names;
  for (lossrt_status status = 0; status <= LOSSRT_STATUS_NO_CUBLASLT; ++status) {
    names.insert(lossrt_status_name(status));
  }
  EXPECT_EQ(names.size(), LOSSRT_STATUS_NO_CUBLASLT + 1U);
  EXPECT_NE(lossrt_status_name(-1), nullptr);
  EXPECT_EQ(lossrt_version(), LOSSRT_VERSION);

  lossrt_device_count(nullptr);
  std::thread([] { lossrt_context_create_host(nullptr); }).join();
  EXPECT_TRUE(mentions(lossrt_last_error(), "count"));
}

using Plans = OnDevice;
LOSSRT_TEST_ON(Plans, "host", "cuda");

TEST_P(Plans, TellTheirKernelAndGiveTheirDescriptorBack) {
  CrossEntropyCase test = ordinary_cross_entropy({2, 30, 100}, LOSSRT_DTYPE_BF16);
  test.desc().z_loss = 0.25;
  const tools::Plan plan = plan_for(device(), test);
  const lossrt_plan_info info = tools::info_of(plan);
  EXPECT_TRUE(std::string(info.sku).starts_with("cross_entropy.fused.bf16.")) << info.sku;
  EXPECT_EQ(info.loss, LOSSRT_LOSS_CROSS_ENTROPY);
  EXPECT_EQ(info.pass, LOSSRT_PASS_FUSED);
  EXPECT_EQ(info.dtype, LOSSRT_DTYPE_BF16);
  EXPECT_EQ(info.backend, device().info().backend);
  EXPECT_EQ(info.architecture > 0, device().is_cuda());
  EXPECT_TRUE(std::has_single_bit(info.workspace_alignment));
  EXPECT_FALSE(tools::launches_of(plan).empty());

  const auto given = descriptor_of(test);
  auto back = tools::initialised(lossrt_cross_entropy_desc_init);
  tools::require_ok(lossrt_cross_entropy_get_desc(plan.get(), &back));
  EXPECT_TRUE(
      std::ranges::equal(std::as_bytes(std::span(&given, 1)), std::as_bytes(std::span(&back, 1))));

  PointwiseCase pointwise = ordinary_pointwise({1, 2, 3});
  pointwise.desc().beta = 0.5;
  auto pointwise_back = tools::initialised(lossrt_pointwise_desc_init);
  tools::require_ok(
      lossrt_pointwise_get_desc(plan_for(device(), pointwise).get(), &pointwise_back));
  EXPECT_EQ(pointwise_back.beta, 0.5);
  EXPECT_EQ(pointwise_back.columns, 3);
}

// Every other test trusts the bounds that a plan reports, so this one holds those to a ceiling.
TEST_P(Plans, PromiseBoundsNoLooserThanTheDocumentedOnes) {
  constexpr double kClasses = 5000;
  for (const auto& [dtype, gradient_relative, gradient_absolute] :
       {std::tuple{LOSSRT_DTYPE_F16, 1.15 * 0x1p-11, 6e-8},
        {LOSSRT_DTYPE_BF16, 1.1 * 0x1p-8, 1e-37},
        {LOSSRT_DTYPE_F32, 5e-5, 1e-37},
        {LOSSRT_DTYPE_F64, 1e-11, 1e-300}}) {
    const bool f64 = dtype == LOSSRT_DTYPE_F64;
    CrossEntropyCase test = ordinary_cross_entropy({1, 1, 5000}, dtype);
    const auto plain = tools::guarantee_of(plan_for(device(), test));
    test.desc().softcap = 50;
    const auto capped = tools::guarantee_of(plan_for(device(), test));
    PointwiseCase focal = ordinary_pointwise({1, 1, 5}, dtype);
    focal.desc().loss = LOSSRT_LOSS_SIGMOID_FOCAL;
    const auto pointwise = tools::guarantee_of(plan_for(device(), focal));
    const auto divergence = tools::guarantee_of(
        plan_for(device(), ordinary_divergence(LOSSRT_LOSS_JENSEN_SHANNON, {1, 1, 5}, dtype)));
    EXPECT_LE(divergence.loss_relative, plain.loss_relative);
    EXPECT_LE(divergence.gradient_relative, plain.gradient_relative);
    EXPECT_LE(divergence.statistic_absolute, f64 ? 1e-13 : 4e-6);
    EXPECT_LE(divergence.gradient_cancellation, f64 ? 1e-12 : 3e-5);
    EXPECT_LE(std::max(plain.loss_absolute, pointwise.loss_absolute), kClasses * 0x1p-126);
    EXPECT_LE(capped.loss_absolute, 50 * 0x1p-19);
    for (const lossrt_guarantee& guarantee : {plain, capped, pointwise}) {
      EXPECT_EQ(guarantee.deterministic, 1);
      EXPECT_EQ(guarantee.accumulator_dtype, LOSSRT_DTYPE_F64);
      EXPECT_TRUE(guarantee.arithmetic_dtype == LOSSRT_DTYPE_F64 ||
                  (!f64 && guarantee.arithmetic_dtype == LOSSRT_DTYPE_F32));
      EXPECT_LE(guarantee.loss_relative, f64 ? 1e-11 : 2e-5);
      EXPECT_LE(guarantee.statistic_absolute, 1e-6);
      EXPECT_LE(guarantee.gradient_relative, gradient_relative);
      EXPECT_LE(guarantee.gradient_of_largest, f64 ? 1e-13 : 5e-6);
      EXPECT_LE(guarantee.gradient_absolute, gradient_absolute);
      EXPECT_LE(guarantee.gradient_underflow, kClasses * 0x1p-126);
      EXPECT_LE(guarantee.gradient_cancellation, 2e-6);
    }
  }
}

TEST_P(Plans, HaveAFingerprintThatFollowsTheDescriptorAndTheSku) {
  const CrossEntropyCase test = ordinary_cross_entropy({1, 30, 100});
  const auto fingerprint = [&](const CrossEntropyCase& of) {
    return tools::info_of(plan_for(device(), of)).fingerprint;
  };
  std::vector<CrossEntropyCase> others(4, test);
  others[0].shape.rows = 31;
  others[1].desc().ignore_index = 0;
  others[2].desc().z_loss = 1e-9;
  others[3].desc().empty_mean = LOSSRT_EMPTY_MEAN_ZERO;
  for (const char* sku : candidates_for(device(), test)) {
    others.emplace_back(test).preference.sku = sku;
  }
  std::set<uint64_t> distinct;
  for (const CrossEntropyCase& other : others) distinct.insert(fingerprint(other));
  EXPECT_EQ(distinct.size(), others.size());
  EXPECT_EQ(fingerprint(test), fingerprint(others[4]));
}

TEST_P(Plans, ComeFromCandidatesThatStartWithTheDefaultAndCanAllBePinned) {
  CrossEntropyCase test = ordinary_cross_entropy({1, 30, 100});
  const std::vector<const char*> skus = candidates_for(device(), test);
  EXPECT_STREQ(skus.at(0), tools::info_of(plan_for(device(), test)).sku);

  const auto desc = descriptor_of(test);
  const char* room[] = {nullptr, nullptr};
  size_t count = 0;
  tools::require_ok(
      lossrt_cross_entropy_candidates(device().context(), &desc, nullptr, room, 1, &count));
  EXPECT_EQ(count, skus.size());
  EXPECT_STREQ(room[0], skus[0]);
  EXPECT_EQ(room[1], nullptr);

  for (const char* sku : skus) {
    test.preference.sku = sku;
    EXPECT_STREQ(tools::info_of(plan_for(device(), test)).sku, sku);
    EXPECT_EQ(candidates_for(device(), test).size(), 1U);
  }
}

TEST_P(Plans, NeedNoWorkspaceOnRequestWhereNothingIsSummed) {
  for (const int64_t classes : {1, 1000, 1 << 20, INT32_MAX}) {
    for (const int32_t layout : {LOSSRT_LAYOUT_CLASSES_LAST, LOSSRT_LAYOUT_CLASSES_MIDDLE}) {
      CrossEntropyCase test;
      test.shape = {1, 2, classes};
      test.desc().layout = layout;
      test.preference.max_workspace_bytes = 0;
      for (const auto& [pass, reduction] : {std::pair{LOSSRT_PASS_FUSED, LOSSRT_REDUCTION_NONE},
                                            {LOSSRT_PASS_BACKWARD, LOSSRT_REDUCTION_SUM}}) {
        test.desc().pass = pass;
        test.desc().reduction = reduction;
        EXPECT_EQ(tools::info_of(plan_for(device(), test)).workspace_bytes, 0U);
      }
    }
  }
}

TEST_P(Plans, TakeARunsStridesOverTheDescriptors) {
  CrossEntropyCase planned = ordinary_cross_entropy({2, 9, 100});
  planned.planned_strides = true;
  planned.at["logits"].padding = planned.at["gradient"].padding = 28;
  CrossEntropyCase test = ordinary_cross_entropy({2, 9, 100});
  test.at["logits"].padding = 1;
  runner().check(test, plan_for(device(), planned));
}

template <typename AnyCase>
lossrt_status tune(const tools::Device& device, Prepared<AnyCase>& prepared, const char** sku) {
  const auto desc = descriptor_of(prepared.test);
  return Prepared<AnyCase>::Calls::tune(device.context(), &desc, nullptr, &prepared.staged.args,
                                        prepared.stream.get(), sku);
}

template <typename AnyCase>
void expect_tune_names_a_candidate(Runner& runner, AnyCase test) {
  Prepared prepared(runner.device(), test);
  const char* sku = nullptr;
  tools::require_ok(tune(runner.device(), prepared, &sku));
  EXPECT_NO_THROW(prepared.staged.collect());
  test.preference.sku = sku;
  runner.check(test);
}

TEST_P(Plans, CanBeTunedAndTheWinnerPinned) {
  CrossEntropyCase test = ordinary_cross_entropy({1, 5, 20});
  // This layout has few candidates, which keeps the simulated timing short.
  if (!on_real_gpu()) test.desc().layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
  test.unwanted = {"invalid_count"};
  expect_tune_names_a_candidate(runner(), test);
  expect_tune_names_a_candidate(runner(), ordinary_pointwise({1, 5, 20}));
  if (device().is_cuda() && !on_real_gpu()) return;
  expect_tune_names_a_candidate(runner(), ordinary_divergence(LOSSRT_LOSS_FORWARD_KL, {1, 5, 20}));
}

TEST_P(Plans, AreNotTunedOnBuffersThatRepeatedRunsWouldSpoil) {
  for (const std::string field : {"gradient", "accumulate_loss", "invalid_count"}) {
    CrossEntropyCase test = ordinary_cross_entropy({1, 5, 20});
    if (field == "gradient") test.in_place = {field};
    test["loss"].resize(field == "accumulate_loss" ? 1 : 0);
    if (field != "invalid_count") test.unwanted = {"invalid_count"};
    Prepared prepared(device(), test);
    const char* sku = nullptr;
    EXPECT_EQ(tune(device(), prepared, &sku), LOSSRT_STATUS_INCONSISTENT);
    EXPECT_TRUE(mentions(lossrt_last_error(), field));
    prepared.arena.download();
    EXPECT_NO_THROW(prepared.arena.require_rest_untouched());
  }
}

}  // namespace
}  // namespace lossrt::test
