// A linear cross entropy's results are within its guarantee, however it is chunked or sharded.
#include <algorithm>
#include <cmath>
#include <thread>

#include "check/format.h"
#include "device/elements.h"
#include "linear_runner.h"

namespace lossrt::test {
namespace {

class Linear : public OnLinearDevice {
 protected:
  LinearCase ordinary(int64_t rows, int64_t features, int64_t classes, int32_t dtype,
                      const std::string& walk, int32_t logits_type = LOSSRT_VALUE_TYPE_INPUT) {
    LinearCase test = ordinary_linear(rows, features, classes, dtype, random_, logits_type);
    test.walk = walk;
    return test;
  }

  Random random_{seed()};
};
LOSSRT_TEST_ON(Linear, "host", "cuda");

constexpr std::array kWalks{"whole", "rows_r4", "classes_c24", "tiles_r4_c24"};
constexpr int32_t kBf16 = LOSSRT_DTYPE_BF16;

TEST_P(Linear, EveryScheduleIsRightInEveryType) {
  std::vector<LinearCase> tests;
  for (const char* walk : kWalks) {
    for (const int32_t dtype : kDtypes) tests.push_back(ordinary(9, 16, 61, dtype, walk));
    for (const int32_t dtype : {LOSSRT_DTYPE_F16, LOSSRT_DTYPE_BF16}) {
      tests.push_back(ordinary(9, 16, 61, dtype, walk, LOSSRT_VALUE_TYPE_REAL));
    }
  }
  expect_all_right(tests);
}

TEST_P(Linear, RandomOptionsLayoutsChunksAndShardsAreRight) {
  std::vector<LinearCase> tests(setting("LOSSRT_TEST_LINEAR_CASES", 400));
  for (LinearCase& test : tests) test = random_linear(random_);
  expect_all_right(tests);
}

// Beyond 1024 classes the products take the odd ones apart.
TEST_P(Linear, LongOddVocabulariesAreRight) {
  std::vector<LinearCase> tests;
  for (const char* walk : {"whole", "rows_r2", "classes_c1027"}) {
    tests.push_back(ordinary(3, 8, 2061, kBf16, walk));
    tests.push_back(ordinary(3, 8, 4203, LOSSRT_DTYPE_F16, walk, LOSSRT_VALUE_TYPE_REAL));
  }
  tests.push_back(ordinary(3, 8, 1029, kBf16, "whole"));
  tests.back().desc.classes = 1040;
  expect_all_right(tests);
}

// From 512 classes on, a dense weight gradient holds part of its own sum.
TEST_P(Linear, AWeightGradientThatIsSummedInPlaceIsRight) {
  std::vector<LinearCase> tests;
  for (const auto& [features, classes] : {std::pair{1, 512}, {3, 767}, {8, 2305}}) {
    for (const char* walk : {"rows_r2", "tiles_r2_c200"}) {
      tests.push_back(ordinary(3, features, classes, kBf16, walk));
      tests.back().misalignment = features;
      tests.back().desc.classes += features / 2;
    }
  }
  tests.push_back(ordinary(3, 8, 1500, LOSSRT_DTYPE_F16, "rows_r1"));
  tests.back().shard({600, 900});
  tests.push_back(ordinary(3, 8, 600, kBf16, "rows_r1"));
  tests.back().desc.weight_gradient_row_stride = 16;  // its padding is never written
  expect_all_right(tests);
}

TEST_P(Linear, ShapesThatFillTensorCoresAreRight) {
  if (!on_real_gpu()) GTEST_SKIP() << "only a real GPU has other kernels for them";
  std::vector<LinearCase> tests;
  for (const char* walk : {"whole", "rows_r128", "classes_c1280"}) {
    tests.push_back(ordinary(261, 64, 2571, kBf16, walk));
    tests.push_back(ordinary(256, 64, 2560, LOSSRT_DTYPE_F16, walk));
    tests.push_back(ordinary(256, 64, 2571, kBf16, walk, LOSSRT_VALUE_TYPE_REAL));
  }
  tests.push_back(ordinary(256, 64, 2560, LOSSRT_DTYPE_F32, "tiles_r128_c1280"));
  tests.push_back(ordinary(8, 32, 150001, kBf16, "whole"));  // a sum long enough to be split
  expect_all_right(tests);
}

TEST_P(Linear, UnevenAndEmptyShardsGiveTheUnshardedResult) {
  std::vector<LinearCase> tests;
  for (const char* walk : kWalks) {
    LinearCase& test = tests.emplace_back(ordinary(9, 8, 70, kBf16, walk));
    test.shard({50, 0, 1, 19});
    test.desc.hidden_gradient_kind = LOSSRT_GRADIENT_REAL;
    test.desc.label_smoothing = 0.1;
    test.desc.z_loss = 1e-3;
    test.desc.has_entropy = test.desc.has_argmax = 1;
    test.desc.rows = 14;  // so the last step has nothing to exchange
  }
  expect_all_right(tests);
}

TEST_P(Linear, WithoutRowsTheLayersGradientsAreZero) {
  std::vector<LinearCase> tests{ordinary(0, 8, 30, kBf16, ""),
                                ordinary(0, 8, 30, kBf16, "rows_r4")};
  tests.back().desc.rows = 9;
  tests.back().desc.weight_gradient_kind = LOSSRT_GRADIENT_ACCUMULATED;
  expect_all_right(tests);
}

// A sum in bf16 would stall at 256 terms, and would be off by half at 512.
TEST_P(Linear, ThousandsOfIdenticalPartsAreNotSummedIn16Bits) {
  std::vector<LinearCase> tests;
  for (const char* walk : {"whole", "rows_r8"}) {
    LinearCase& test = tests.emplace_back(ordinary(4096, 8, 5, kBf16, walk));
    for (size_t i = 0; i < test.hidden.size(); ++i) test.hidden[i] = test.hidden[i % 8];
    std::ranges::fill(test.targets, 3);
  }
  LinearCase& test = tests.emplace_back(ordinary(1, 8, 4096, kBf16, "classes_c8"));
  for (size_t i = 0; i < test.weight.size(); ++i) test.weight[i] = test.weight[i % 8];
  std::ranges::fill(test.bias, 0);
  expect_all_right(tests);
}

TEST_P(Linear, GradientsTooSmallForF16SurviveIt) {
  LinearCase test = ordinary(6, 8, 50, LOSSRT_DTYPE_F16, "classes_c24");
  test.desc.hidden_gradient_kind = test.desc.weight_gradient_kind = test.desc.bias_gradient_kind =
      LOSSRT_GRADIENT_REAL;
  test.desc.has_normalizer = 1;
  test.normalizer = {1e9};
  const tools::Plan plan = plan_for(device(), test);
  LinearRank rank(device(), test, plan);
  ASSERT_EQ(rank.run(nullptr), LOSSRT_STATUS_OK);
  lossrt_guarantee guarantee = tools::guarantee_of(plan);
  guarantee.gradient_absolute = 0x1p-37 / 1e9;
  rank.judge(rank.outputs(), guarantee);
}

// With one class, lse is the logit.
TEST_P(Linear, InexactLogitsAreWithinTheirBound) {
  constexpr int64_t kRows = 16;
  constexpr int64_t kFeatures = 520;
  for (const int32_t dtype : kDtypes) {
    for (const int32_t type : {LOSSRT_VALUE_TYPE_INPUT, LOSSRT_VALUE_TYPE_REAL}) {
      LinearCase test = ordinary(kRows, kFeatures, 1, dtype, "", type);
      for (auto* values : {&test.hidden, &test.weight}) {
        for (double& value : *values) value = tools::round_to(dtype, random_.uniform(0.01, 1));
      }
      const tools::Plan plan = plan_for(device(), test);
      const lossrt_guarantee guarantee = tools::guarantee_of(plan);
      LinearRank rank(device(), test, plan);
      ASSERT_EQ(rank.run(nullptr), LOSSRT_STATUS_OK);
      const std::vector<double> lse = rank.outputs().at("lse");
      for (int64_t row = 0; row < kRows; ++row) {
        double sum = 0;
        for (int64_t k = 0; k < kFeatures; ++k) {
          sum += test.hidden[(row * kFeatures) + k] * test.weight[k];
        }
        ASSERT_NEAR(lse[row], sum + test.bias[0],
                    guarantee.logit_relative * (sum + std::abs(test.bias[0])))
            << test.description();
      }
    }
  }
}

TEST_P(Linear, ThreadsAndGraphsRepeatARunToTheBit) {
  for (const int32_t dtype : {LOSSRT_DTYPE_F16, LOSSRT_DTYPE_F32}) {
    LinearCase test = ordinary(9, 72, 61, dtype, "tiles_r5_c32");
    for (double& value : test.hidden) value = tools::round_to(dtype, random_.bell());
    const tools::Plan plan = plan_for(device(), test);
    const tools::Stream stream(device());
    const tools::Stream other_stream(device());

    // First, so that cuBLASLt meets these products during the capture.
    LinearRank captured(device(), test, plan);
    const auto launches = launches_so_far();
    const tools::Graph graph(stream, [&] { tools::require_ok(captured.run(stream.get())); });
    EXPECT_EQ(launches_so_far(), launches);
    graph.launch(stream);
    graph.launch(stream);

    LinearRank here(device(), test, plan);
    LinearRank there(device(), test, plan);
    std::jthread thread([&] { EXPECT_EQ(there.run(other_stream.get()), LOSSRT_STATUS_OK); });
    EXPECT_EQ(here.run(stream.get()), LOSSRT_STATUS_OK);
    thread.join();
    const ByOutput<double> expected = here.outputs();
    EXPECT_TRUE(there.outputs() == expected);
    EXPECT_TRUE(captured.outputs() == expected);
  }
}

}  // namespace
}  // namespace lossrt::test
