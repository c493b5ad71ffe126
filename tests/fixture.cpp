// The devices that tests run on, and the steps that most tests share.
#include "fixture.h"

#include <algorithm>
#include <cstdlib>

#include "probe.h"

namespace lossrt::test {

int run_test_program(int argc, char** argv) {
  if (argc == 3 && argv[1] == std::string_view("--probe")) return probe_main(argv[2]);
  testing::InitGoogleTest(&argc, argv);
  // Kernels that the tests compile stay out of the user's cache.
  const TemporaryFolder cache;
  setenv("LOSSRT_CACHE_DIR", cache.path().c_str(), 1);
  return RUN_ALL_TESTS();
}

int64_t setting(const char* name, int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoll(text) : otherwise;
}

uint64_t seed() { return setting("LOSSRT_TEST_SEED", 1); }

void expect_clean(const Report& report) {
  EXPECT_GT(report.cases, 0);
  std::string shown;
  const size_t count = std::min<size_t>(report.failures.size(), setting("LOSSRT_TEST_SHOW", 10));
  for (size_t i = 0; i < count; ++i) shown += "\n" + report.failures[i];
  if (!report.failures.empty()) {
    ADD_FAILURE() << report.failures.size() << " of " << report.cases << " cases fail with seed "
                  << seed() << ":" << shown;
  }
}

Case ordinary(Case test, Shape shape, int32_t dtype, uint64_t stream) {
  test.shape = shape;
  test.descriptor.set("dtype", dtype);
  test.descriptor.set("pass", LOSSRT_PASS_FUSED);
  ask_for_every_gradient(test);
  Random random(seed(), stream);
  test.family->fill_values(test, random, Values::kOrdinary);
  return test;
}

LinearCase ordinary_linear(const Device& device, int64_t rows, int64_t features, int64_t classes,
                           int32_t dtype, const std::string& walk, int32_t logits_type) {
  LinearCase test;
  test.desc().features = features;
  test.desc().logits_type = logits_type;
  test.desc().has_bias = 1;
  test = LinearCase(ordinary(test, {1, rows, classes}, dtype));
  if (!walk.empty()) test.preference.sku = with_walk(candidates_for(device, test).back(), walk);
  return test;
}

bool runs_sm_90_code(const Device& device) {
  const Plan plan = plan_for(device, ordinary_cross_entropy({1, 1, 1}));
  return device.info().architecture == 90 && info_of(plan).origin == LOSSRT_ORIGIN_PRECOMPILED;
}

void pin_walk(const Device& device, Case& test, const std::string& walk) {
  test.preference.sku.clear();
  for (const char* sku : candidates_for(device, test)) {
    if (const Walk found = walk_of(sku); found.name == walk || found.kind == walk) {
      test.preference.sku = sku;
      return;
    }
  }
  fail("no candidate has the walk {} for {}", walk, describe(test));
}

void OnDevice::SetUp() {
  int32_t gpus = 0;
  if (GetParam() != "host" && !driver_is_simulated() &&
      lossrt_device_count(&gpus) != LOSSRT_STATUS_OK) {
    GTEST_SKIP() << "there is no GPU";
  }
  try {
    device_ = std::make_unique<Device>(GetParam());
  } catch (const StatusError& error) {
    // A quick build may leave out one of the other simulated GPUs, but never the first GPU.
    if (error.status() != LOSSRT_STATUS_UNSUPPORTED_DEVICE || GetParam() == "cuda") throw;
    GTEST_SKIP() << error.what();
  }
  runner_ = std::make_unique<Runner>(*device_);
}

void OnLinearDevice::SetUp() {
  OnDevice::SetUp();
  if (IsSkipped() || !on_real_gpu()) return;
  const std::string cause = why_unavailable(device(), *LinearCase().family);
  if (!cause.empty()) GTEST_SKIP() << cause;
}

std::string name_of_device(const testing::TestParamInfo<std::string>& info) {
  std::string name = info.param;
  std::erase(name, ':');
  return name;
}

}  // namespace lossrt::test
