// Sizes at which rings wrap, sums take two levels and 32 bits run out.
#include <algorithm>
#include <array>
#include <cmath>

#include "check/promises.h"
#include "fixture.h"
#include "probe.h"

namespace lossrt::test {
namespace {

constexpr int32_t kBf16 = LOSSRT_DTYPE_BF16;

Case with_classes_middle(Case test) {
  test.descriptor.set("layout", LOSSRT_LAYOUT_CLASSES_MIDDLE);
  return test;
}

Case with_padding(Case test) {
  test.at["input"].padding = 3;
  return test;
}

class Large : public OnDevice {
 protected:
  // Repeats the case up to that many elements in all. An empty walk is the library's choice.
  void check_with(int64_t elements, Case test, const std::string& walk = "") {
    if (!walk.empty()) pin_walk(device(), test, walk);
    check_repeated(device(), test, elements / test.shape.elements());
  }
  int64_t multiprocessors() const { return device().info().multiprocessors; }
};
LOSSRT_TEST_ON(Large, "cuda");

TEST_P(Large, EachNarrowBlockTurnsItsRingSeveralTimes) {
  for (const auto& [walk, classes, pass] : {std::tuple{"narrow_g1", 23, LOSSRT_PASS_FUSED},
                                            {"narrow_g1_async", 24, LOSSRT_PASS_FORWARD},
                                            {"narrow_g4", 101, LOSSRT_PASS_FUSED},
                                            {"narrow_g8", 200, LOSSRT_PASS_FORWARD},
                                            {"narrow_g32_async", 1001, LOSSRT_PASS_FORWARD}}) {
    // Some 8 spans for each of the 24 blocks on every multiprocessor that loop, then single ones.
    check_with(3 * multiprocessors() << 18,
               in_pass(ordinary_cross_entropy({1, 211, classes}), pass), walk);
  }
}

TEST_P(Large, DivergencesTakeManyRowsOnEveryKindOfWalk) {
  const int64_t elements = multiprocessors() << 18;
  check_with(elements, ordinary_divergence(LOSSRT_LOSS_FORWARD_KL, {1, 211, 11}), "narrow_g1");
  check_with(elements, ordinary_divergence(LOSSRT_LOSS_REVERSE_KL, {1, 3, 3001}), "wide_t128_c1");
  constexpr int32_t kMixed = LOSSRT_LOSS_JENSEN_SHANNON;
  check_with(elements, ordinary_divergence(kMixed, {1, 211, 201}), "narrow_g8");
  check_with(elements, ordinary_divergence(kMixed, {1, 3, 20'001}), "wide_t256_c3");
}

// Slices of one piece, two and more, in tiles that are whole, cut short, or overlap.
TEST_P(Large, StridedTilesTakeEveryNumberOfPiecesInPlaceOrNot) {
  std::vector<Case> cases;
  for (const auto& [walk, round] : {std::pair{"strided_g1", 64},
                                    {"strided_g2_c2", 160},
                                    {"strided_g1_split", 32},
                                    {"strided_g8_split", 128}}) {
    for (const int64_t rounds : {1, 2, 3, 5}) {
      for (const int64_t rows : {136, 249}) {
        Case& test = cases.emplace_back(
            with_classes_middle(ordinary_cross_entropy({2, rows, rounds * round + 5}, kBf16)));
        if (rounds % 3 == 2) test.in_place = {"gradient"};
        pin_walk(device(), test, walk);
      }
    }
  }
  expect_clean(
      run_jobs(cases.size(), [&](Runner& runner, size_t index) { runner.check(cases[index]); }));
}

// From a megabyte a multiprocessor on, a wide walk takes pieces of twice the length.
TEST_P(Large, LongPiecesGiveTheBitsOfShortOnes) {
  CrossEntropyCase test = ordinary_cross_entropy({1, 2, 20'008}, kBf16);
  test.desc().reduction = LOSSRT_REDUCTION_NONE;
  test.unwanted = {"row_losses", "lse", "z_terms", "invalid_count"};
  pin_walk(device(), test, "wide_t32_c1");
  const int64_t copies = (multiprocessors() << 20) / test.shape.elements();
  EXPECT_NO_THROW(require_identical(runner().run(test), check_repeated(device(), test, copies)));
}

// From 8192 rows a multiprocessor on, a mean's counting kernel leaves the walk a byte for a target.
TEST_P(Large, CompactedTargetsGiveTheBitsOfTheOriginalOnes) {
  const int64_t rows = multiprocessors() * 8192 + 3;
  std::vector<CrossEntropyCase> cases(3);
  cases[0].shape = {1, rows, 2};
  cases[1].shape = {3, rows / 3 + 1, 3};
  cases[1].at["targets"] = {1, 2, 5};
  cases[1].desc().target_kind = LOSSRT_TARGET_INDEX_I32;
  cases[1].desc().ignore_index = 1;
  cases[1].desc().invalid_target = LOSSRT_INVALID_TARGET_IGNORE;
  cases[1]["class_weights"] = {0.5, 2, 3};
  cases[2].shape = {2, rows / 2 + 1, 3};
  cases[2].desc().layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
  expect_clean(run_jobs(cases.size(), [&](Runner& runner, size_t index) {
    CrossEntropyCase& test = cases[index];
    test.desc().pass = LOSSRT_PASS_FUSED;
    test.unwanted = {"lse", "z_terms"};
    Random random(seed(), index);
    test.family->fill_values(test, random, Values::kOrdinary);
    // As bytes, these would pass for the marks of ignored and invalid rows, or for class 0.
    if (index != 0) std::ranges::copy(std::array{254, 255, 256, -1}, test["targets"].end() - 4);
    const uint64_t workspace = info_of(plan_for(runner.device(), test)).workspace_bytes;
    const Outputs compacted = runner.check(test);
    test.preference.max_workspace_bytes = 1 << 20;
    EXPECT_GE(workspace, info_of(plan_for(runner.device(), test)).workspace_bytes + rows);
    require_identical(compacted, runner.run(test));
  }));
}

TEST_P(Large, SkippedWideRowsAreZeroedByTheirOwnKernel) {
  const int64_t bytes = multiprocessors() * 3 << 20;
  CrossEntropyCase test = ordinary_cross_entropy({1, 7, 40'001});
  test["targets"][0] = test["targets"][4] = -100;
  test["targets"][5] = -7;
  test.desc().invalid_target = LOSSRT_INVALID_TARGET_IGNORE;
  pin_walk(device(), test, "wide_t256_c3");
  const int64_t copies = bytes / (test.shape.elements() * 4);
  check_repeated(device(), test, copies);

  test.surplus.rows = copies * test.shape.rows;
  EXPECT_TRUE(mentions(launches_of(plan_for(device(), test)), "_skipped"));
}

TEST_P(Large, AForwardBlockThatTakesSlicesInTurnGivesTheBitsOfACluster) {
  for (const auto& [walk, classes, dtype] : {std::tuple{"wide_t256_c3", 30'001, LOSSRT_DTYPE_BF16},
                                             {"wide_t256_c16", 700, LOSSRT_DTYPE_F32},
                                             {"wide_t256_c2", 9'003, LOSSRT_DTYPE_F64}}) {
    CrossEntropyCase test = ordinary_cross_entropy({1, 3, classes}, dtype);
    test.desc().pass = LOSSRT_PASS_FORWARD;
    test.desc().reduction = LOSSRT_REDUCTION_NONE;
    test.desc().softcap = 30;
    pin_walk(device(), test, walk);
    const Outputs many_rows = check_repeated(device(), test, 4 * multiprocessors());
    EXPECT_EQ(many_rows.at("loss"), check_repeated(device(), test, 1).at("loss")) << walk;
  }
}

TEST_P(Large, ASumOverVeryManyBlocksTakesEveryOne) {
  CrossEntropyCase test = ordinary_cross_entropy({1, 17, 40});
  pin_walk(device(), test, "wide_t32_c1_async");
  check_repeated(device(), test, 970);
}

TEST_P(Large, ManyTermsAreSummedWithoutDrift) {
  const int64_t copies = on_real_gpu() ? 100'003 : 301;
  check_repeated(device(), ordinary_cross_entropy({1, 1001, 2}), copies);
  check_repeated(device(), ordinary_pointwise({1, 1, 3001}), copies);
  check_repeated(device(), with_classes_middle(ordinary_cross_entropy({1, 301, 3})), copies);
  check_repeated(device(), with_padding(ordinary_pointwise({1, 7, 101})), copies);
}

class Huge : public Large {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!IsSkipped() && !on_real_gpu()) GTEST_SKIP() << "this needs a real GPU with 28 GB";
  }
};
LOSSRT_TEST_ON(Huge, "cuda");

// The periods are odd multiples, so an offset that wraps at 2^32 lands on other values.
TEST_P(Huge, EveryWalkPassesTwoToThe32Elements) {
  constexpr int64_t kElements = int64_t{17} << 28;
  for (const auto& [walk, classes] :
       {std::pair{"narrow", 101}, {"narrow_g4_async", 101}, {"wide", 50257}, {"split", 100'003}}) {
    check_with(kElements, ordinary_cross_entropy({1, 7, classes}, kBf16), walk);
  }
  for (const char* walk : {"narrow_g1", "strided_g1"}) {
    check_with(kElements, with_classes_middle(ordinary_cross_entropy({1, 4099, 19}, kBf16)), walk);
  }
  check_with(kElements, ordinary(Case(LOSSRT_LOSS_FORWARD_KL), {1, 7, 101}, kBf16));
  check_with(kElements, ordinary(Case(LOSSRT_LOSS_JENSEN_SHANNON), {1, 7, 50257}, kBf16));
  check_with(kElements, ordinary_pointwise({1, 1, 100'003}, kBf16));
  check_with(kElements, with_padding(ordinary_pointwise({1, 7, 5001}, kBf16)));
}

TEST_P(Huge, ARowOfTheMostClassesWorksWithAndWithoutAWorkspace) {
  constexpr int64_t kClasses = INT32_MAX;
  constexpr size_t kBytes = 2 * kClasses;
  // All logits are 0 but the last, which holds three fifths of the probability.
  Buffer logits(device(), kBytes);
  logits.fill(0);
  logits.upload(encode(kBf16, std::vector{21.875}), kBytes - 2);
  const double total = kClasses - 1 + std::exp(21.875);
  const int64_t target = kClasses - 2;
  const Buffer targets(device(), std::as_bytes(std::span(&target, 1)));
  Buffer gradient(device(), kBytes);
  Buffer loss(device(), sizeof(float));
  const Stream stream(device());

  for (const uint64_t cap : {UINT64_MAX, uint64_t{0}}) {
    CrossEntropyCase test;
    test.shape = {1, 1, kClasses};
    test.desc().dtype = kBf16;
    test.desc().pass = LOSSRT_PASS_FUSED;
    test.desc().reduction = LOSSRT_REDUCTION_NONE;
    test.preference.max_workspace_bytes = cap;
    if (cap != 0) pin_walk(device(), test, "split");
    const Plan plan = plan_for(device(), test);
    SCOPED_TRACE(info_of(plan).sku);
    const Buffer workspace(device(), info_of(plan).workspace_bytes);
    EXPECT_EQ(workspace.size() == 0, cap == 0);
    gradient.fill(0xff);
    loss.fill(0xff);
    auto args = arguments_of(test);
    args.logits = logits.data();
    args.targets = targets.data();
    args.loss = loss.data();
    args.gradient = gradient.data();
    require_ok(lossrt_cross_entropy_run(plan.get(), &args, workspace.data(), workspace.size(),
                                        stream.get()));

    const lossrt_guarantee guarantee = guarantee_of(plan);
    EXPECT_NEAR(decode(LOSSRT_DTYPE_F32, loss.download())[0], std::log(total),
                guarantee.loss_relative * std::log(total));
    for (const auto& [at, expected] : {std::pair<int64_t, double>{0, 1 / total},
                                       {(int64_t{1} << 30) + 1, 1 / total},
                                       {target - 1, 1 / total},
                                       {target, 1 / total - 1},
                                       {target + 1, std::exp(21.875) / total}}) {
      std::byte element[2];
      gradient.download(element, 2 * at);
      EXPECT_NEAR(load_element(kBf16, element), expected,
                  guarantee.gradient_relative * std::abs(expected))
          << "class " << at;
    }
  }
}

}  // namespace
}  // namespace lossrt::test
