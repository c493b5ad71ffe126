// The precision guarantee: bounds for every SKU and for drawn cases, determinism and invariance.
#include <cmath>
#include <cstdlib>
#include <iostream>

#include "check/draws.h"
#include "check/invariance.h"
#include "check/sweep.h"
#include "expectations.h"
#include "fixture.h"
#include "repeated.h"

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
  const bool light = setting("LOSSRT_TEST_LIGHT", 0) == 1;
  Effort effort{20'000, 0, 1 << 20};
  if (device().is_cuda())
    effort = on_real_gpu() ? Effort{50'000, 0, 1 << 22} : Effort{300, 8, 1 << 19};
  if (light) effort = {1, 0, 70'000};
  const std::vector<Sku> skus = skus_of(device());
  const std::vector<SweepPoint> points = plan_sweep(skus, effort, seed());
  const std::vector<size_t> mine = share_of(points.size());

  const auto job = [&](Runner& runner, size_t index) {
    Random random(seed(), mine[index]);
    const bool exact = light || (driver_is_simulated() && random.chance(0.5));
    runner.set_allocation(exact ? Allocation::kExact : Allocation::kGuarded);
    check_point(runner, points[mine[index]], random);
  };
  expect_clean(light ? tools::run_jobs(device(), mine.size(), 1, job) : run_jobs(mine.size(), job));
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
  std::vector<CrossEntropyCase> cases;
  const auto add = [&](int64_t classes, int32_t dtype, std::string_view variant, int32_t layout) {
    CrossEntropyCase& test = cases.emplace_back();
    test.shape.columns = classes;
    test.desc().dtype = dtype;
    test.desc().layout = layout;
    test.family->apply_variant(test, variant, nullptr);
  };
  for (const int64_t classes : kInvariantClasses) {
    for (const std::string_view variant : cross_entropy_variants()) {
      if (classes > 1000 && !on_real_gpu() && variant != "policy") continue;
      add(classes, LOSSRT_DTYPE_BF16, variant, LOSSRT_LAYOUT_CLASSES_LAST);
    }
    // An f32 gradient shows differences that rounding to bf16 would hide.
    add(classes, LOSSRT_DTYPE_F32, "plain", LOSSRT_LAYOUT_CLASSES_LAST);
  }
  add(1000, LOSSRT_DTYPE_F64, "general", LOSSRT_LAYOUT_CLASSES_LAST);
  add(10, LOSSRT_DTYPE_F32, "plain", LOSSRT_LAYOUT_CLASSES_MIDDLE);
  add(1000, LOSSRT_DTYPE_F32, "general", LOSSRT_LAYOUT_CLASSES_MIDDLE);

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
  using Option = void (*)(CrossEntropyCase&);
  const std::vector<Option> options{
      [](CrossEntropyCase& test) { test.desc().reduction = LOSSRT_REDUCTION_SUM; },
      [](CrossEntropyCase& test) { test.desc().target_kind = LOSSRT_TARGET_INDEX_U8; },
      [](CrossEntropyCase& test) { test.desc().label_smoothing = 0.3; },
      [](CrossEntropyCase& test) { test.desc().z_loss = 0.05; },
      [](CrossEntropyCase& test) { test.desc().softcap = 1.5; },
      [](CrossEntropyCase& test) { test.desc().logit_scale = 0.6; },
      [](CrossEntropyCase& test) { test.desc().layout = LOSSRT_LAYOUT_CLASSES_MIDDLE; },
      [](CrossEntropyCase& test) { test["class_weights"] = {0.5, 2, 1.25}; },
      [](CrossEntropyCase& test) { test["row_weights"] = {1.5, 0.25, -1}; },
      [](CrossEntropyCase& test) { test["upstream_lse"] = {0.4, 3, -1.1}; },
      [](CrossEntropyCase& test) {
        test.desc().has_entropy = 1;
        test["upstream_entropy"] = {-0.8, 2, 0.3};
      },
      [](CrossEntropyCase& test) {
        test.desc().reduction = LOSSRT_REDUCTION_NONE;
        test["upstream"] = {0.5, 7, -2};
      },
      [](CrossEntropyCase& test) {
        test.desc().reduction = LOSSRT_REDUCTION_MEAN;
        test["upstream"] = {1.5};
        test.args().normalizer_value = 5;
      },
      [](CrossEntropyCase& test) {
        test.desc().target_kind = LOSSRT_TARGET_SOFT;
        test["targets"] = {0.2, 0.3, 0.5, 0, 1, 0, 0.9, 0, 0.6};
      }};
  CrossEntropyCase plain = ordinary_cross_entropy({1, 3, 3}, LOSSRT_DTYPE_F64);
  plain.input() = {0.3, -1.2, 2, 1, 1, 0, -0.5, 0.75, -2};
  plain.desc().ignore_index = 255;
  plain["targets"] = {2, 255, 0};
  plain["upstream"] = {0.75};

  CrossEntropyCase together = plain;
  for (const Option option : options) {
    CrossEntropyCase single = plain;
    option(single);
    option(together);
    expect_derivatives(runner(), single);
    expect_derivatives(runner(), together);
  }
}

}  // namespace
}  // namespace lossrt::test
