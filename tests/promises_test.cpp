// The precision guarantee: bounds for every SKU and for drawn cases, determinism and invariance.
#include <cmath>
#include <cstdlib>
#include <iostream>

#include "check/draws.h"
#include "check/promises.h"
#include "expectations.h"

namespace lossrt::test {
namespace {

// Keeps the share that LOSSRT_TEST_SHARD=i/n names, with i from 1.
std::vector<size_t> share_of(size_t count) {
  const char* given = std::getenv("LOSSRT_TEST_SHARD");
  const std::string text = given != nullptr ? given : "1/1";
  const size_t shards = std::max(std::stoul(text.substr(text.find('/') + 1)), 1UL);
  std::vector<size_t> indices;
  for (size_t i = std::stoul(text) - 1; i < count; i += shards) indices.push_back(i);
  return indices;
}

using EverySku = OnDevice;
LOSSRT_TEST_ON(EverySku, "host", "cuda");

TEST_P(EverySku, MeetsItsBoundsAroundItsTilesAtEveryMisalignment) {
  Effort effort{20'000, 0, 1 << 20};
  if (device().is_cuda())
    effort = on_real_gpu() ? Effort{50'000, 0, 1 << 22} : Effort{300, 8, 1 << 19};
  if (is_light()) effort = {1, 0, 70'000};
  const std::vector<Sku> skus = skus_of(device());
  const std::vector<SweepPoint> points = plan_sweep(skus, effort, seed());
  const std::vector<size_t> mine = share_of(points.size());

  const auto job = [&](Runner& runner, size_t index) {
    Random random(seed(), mine[index]);
    const bool exact = is_light() || (driver_is_simulated() && random.chance(0.5));
    runner.set_allocation(exact ? Allocation::kExact : Allocation::kGuarded);
    check_point(runner, points[mine[index]], random);
  };
  expect_clean(run_jobs(mine.size(), job));
  std::cout << skus.size() << " SKUs, " << mine.size() << " of " << points.size() << " cases\n";
}

using Promises = OnDevice;
LOSSRT_TEST_ON(Promises, "host", "cuda");

TEST_P(Promises, DrawnCasesMeetTheBoundsOfTheirPlans) {
  const bool simulated = device().is_cuda() && !on_real_gpu();
  const int64_t draws = setting("LOSSRT_TEST_DRAWS", simulated ? 300 : 2000);
  const int64_t most_elements = on_real_gpu() ? 1 << 18 : (simulated ? 1 << 12 : 1 << 14);
  for (const auto& [loss, sharded, count] : {std::tuple{LOSSRT_LOSS_CROSS_ENTROPY, false, draws},
                                             {LOSSRT_LOSS_CROSS_ENTROPY, true, draws / 3},
                                             {LOSSRT_LOSS_FORWARD_KL, false, draws / 2},
                                             {LOSSRT_LOSS_MSE, false, draws / 2}}) {
    const KindOfCase kind{&family_of(loss), sharded};
    const Report report = run_jobs(count, [&](Runner& runner, size_t index) {
      check_draw(runner, kind, Random(seed(), index), most_elements);
    });
    expect_clean(report);
    std::cout << count << (sharded ? " sharded" : "") << " draws of " << kind.family->title << "\n"
              << report.errors.table();
  }
}

TEST_P(Promises, AnF64GradientSurvivesAProbabilityBelowTheNormalNumbers) {
  constexpr double kScale = 1e6;
  const std::vector<double> logits{-700, -708.5, -709, -712, -720, 0};
  Case binary = ordinary(Case(LOSSRT_LOSS_BCE_WITH_LOGITS), {1, 1, 6}, LOSSRT_DTYPE_F64);
  binary["targets"].assign(6, 0);
  Case divergence = ordinary(Case(LOSSRT_LOSS_FORWARD_KL), {1, 1, 6}, LOSSRT_DTYPE_F64);
  divergence["teacher"] = {-1e4, -1e4, -1e4, -1e4, -1e4, 0};
  for (Case test : {binary, divergence}) {
    test.input() = logits;
    test.descriptor.set("reduction", LOSSRT_REDUCTION_SUM);
    test.arguments.set("gradient_scale_value", kScale);
    const std::vector<double> gradient = runner().run(test).at("gradient");
    for (int i = 0; i < 5; ++i) {
      EXPECT_TRUE(near(gradient[i], std::exp(logits[i] + std::log(kScale)), 1e-9)) << logits[i];
    }
  }
}

TEST_P(Promises, ASecondRunGivesTheSameBits) {
  const std::vector<Sku> skus = skus_of(device());
  const auto points = plan_sweep(skus, {1, 0, on_real_gpu() ? 1 << 17 : 1 << 12}, seed());
  const size_t count = on_real_gpu() ? points.size() : 60;
  expect_clean(run_jobs(count, [&](Runner& runner, size_t index) {
    check_point(runner, points[index * points.size() / count], Random(seed(), index),
                Promise::kDeterminism);
  }));
}

constexpr int64_t kInvariantClasses[] = {10, 1000, 50257, 128256};

TEST_P(Promises, ARowHasTheSameBitsInAnyBatchPlaceAndPass) {
  std::vector<Case> cases;
  const auto add = [&](int64_t classes, int32_t dtype, std::string_view variant) -> Case& {
    Case& test =
        cases.emplace_back(ordinary(Case(LOSSRT_LOSS_CROSS_ENTROPY), {1, 0, classes}, dtype));
    test.family->apply_variant(test, variant, nullptr);
    return test;
  };
  for (const int64_t classes : kInvariantClasses) {
    for (const std::string_view variant : cross_entropy_variants()) {
      if (classes > 1000 && !on_real_gpu() && variant != "policy") continue;
      add(classes, LOSSRT_DTYPE_BF16, variant);
    }
    // An f32 gradient shows differences that rounding to bf16 would hide.
    add(classes, LOSSRT_DTYPE_F32, "plain");
  }
  add(1000, LOSSRT_DTYPE_F64, "general");
  add(10, LOSSRT_DTYPE_F32, "plain").descriptor.set("layout", LOSSRT_LAYOUT_CLASSES_MIDDLE);
  add(1000, LOSSRT_DTYPE_F32, "general").descriptor.set("layout", LOSSRT_LAYOUT_CLASSES_MIDDLE);
  for (const int32_t loss : divergences()) {
    for (const int64_t classes : {10, 300, on_real_gpu() ? 128'256 : 9001}) {
      cases.push_back(ordinary(Case(loss), {1, 0, classes}));
    }
  }

  expect_clean(run_jobs(cases.size(), [&](Runner& runner, size_t index) {
    std::vector<int64_t> row_counts;
    for (const int64_t rows : {1, 7, 128, 8192}) {
      const int64_t elements = rows * cases[index].shape.columns;
      if (rows <= 7 || elements <= (on_real_gpu() ? 1 << 21 : 1 << 12)) row_counts.push_back(rows);
    }
    check_batch_invariance(runner, cases[index], row_counts, Random(seed(), index));
  }));
}

TEST_P(Promises, ARowHasTheSameBitsAloneAndInALargeBatch) {
  for (const int64_t classes : kInvariantClasses) {
    if (classes > 1000 && !on_real_gpu()) continue;
    CrossEntropyCase eight = ordinary_cross_entropy({1, 8, classes}, LOSSRT_DTYPE_BF16);
    eight.desc().reduction = LOSSRT_REDUCTION_NONE;
    eight.preference.batch_invariant = true;
    eight.unwanted = {"row_losses", "lse", "z_terms", "invalid_count"};
    eight.at["logits"].padding = 1 - classes % 2;

    std::vector<Outputs> alone;
    for (int64_t row = 0; row < 8; ++row) {
      CrossEntropyCase one = eight;
      one.shape.rows = 1;
      one.input().assign(&eight.input()[row * classes], &eight.input()[row * classes] + classes);
      one["targets"] = {eight["targets"][row]};
      alone.push_back(runner().run(one));
    }
    for (const int64_t rows : {128, on_real_gpu() ? 8192 : 256}) {
      const Outputs last = check_repeated(device(), eight, rows / 8);
      for (int64_t row = 0; row < 8; ++row) {
        EXPECT_NO_THROW(require_identical(alone[row], outputs_of_row(last, row, 8)))
            << rows << " rows of " << classes;
      }
    }
  }
}

TEST_P(Promises, CrossEntropyGradientsAgreeWithFiniteDifferencesForEveryOption) {
  // Fields of the descriptor, or operands.
  const std::vector<ValuesByName> options{
      {{"reduction", {LOSSRT_REDUCTION_SUM}}},
      {{"target_kind", {LOSSRT_TARGET_INDEX_U8}}},
      {{"label_smoothing", {0.3}}},
      {{"z_loss", {0.05}}},
      {{"softcap", {1.5}}},
      {{"logit_scale", {0.6}}},
      {{"layout", {LOSSRT_LAYOUT_CLASSES_MIDDLE}}},
      {{"class_weights", {0.5, 2, 1.25}}},
      {{"row_weights", {1.5, 0.25, -1}}},
      {{"upstream_lse", {0.4, 3, -1.1}}},
      {{"has_entropy", {1}}, {"upstream_entropy", {-0.8, 2, 0.3}}},
      {{"reduction", {LOSSRT_REDUCTION_NONE}}, {"upstream", {0.5, 7, -2}}},
      {{"reduction", {LOSSRT_REDUCTION_MEAN}}, {"upstream", {1.5}}, {"normalizer", {5}}},
      {{"target_kind", {LOSSRT_TARGET_SOFT}}, {"targets", {0.2, 0.3, 0.5, 0, 1, 0, 0.9, 0, 0.6}}}};
  CrossEntropyCase plain = ordinary_cross_entropy({1, 3, 3}, LOSSRT_DTYPE_F64);
  plain.input() = {0.3, -1.2, 2, 1, 1, 0, -0.5, 0.75, -2};
  plain.desc().ignore_index = 255;
  plain["targets"] = {2, 255, 0};
  plain["upstream"] = {0.75};

  CrossEntropyCase together = plain;
  for (const ValuesByName& option : options) {
    CrossEntropyCase single = plain;
    for (Case* test : {&single, &together}) {
      for (const auto& [name, values] : option) {
        test->descriptor.has(name) ? test->descriptor.set(name, values[0])
                                   : void((*test)[name] = values);
      }
      expect_derivatives(runner(), *test);
    }
  }
}

}  // namespace
}  // namespace lossrt::test
