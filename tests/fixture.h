// The devices that tests run on, and the steps that most tests share.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "check/runner.h"
#include "check/skus.h"
#include "check/staging.h"

namespace lossrt::test {

using namespace check;  // NOLINT(google-build-using-namespace): the tests' whole vocabulary

// Each test program defines these two.
bool driver_is_simulated();
// Empty where the driver cannot tell.
std::optional<int64_t> launches_so_far();

int run_test_program(int argc, char** argv);

// The environment variable's value, if it is set.
int64_t setting(const char* name, int64_t otherwise);
uint64_t seed();

void expect_clean(const Report& report);

// A fused mean of ordinary values. Each stream gives other values.
CrossEntropyCase ordinary_cross_entropy(Shape shape, int32_t dtype = LOSSRT_DTYPE_F32,
                                        uint64_t stream = 0);
DivergenceCase ordinary_divergence(int32_t loss, Shape shape, int32_t dtype = LOSSRT_DTYPE_F32);
PointwiseCase ordinary_pointwise(Shape shape, int32_t dtype = LOSSRT_DTYPE_F32);

// Pins the first candidate with this walk, or of this family of walks.
void pin_walk(const tools::Device& device, auto& test, const std::string& walk) {
  test.preference.sku.clear();
  for (const char* sku : candidates_for(device, test)) {
    const Walk found = walk_of(sku);
    if (found.name == walk || found.family == walk) {
      test.preference.sku = sku;
      return;
    }
  }
  throw std::runtime_error("no candidate has the walk " + walk + " for " + describe(test));
}

// A case in device memory with its plan, for tests that make the calls themselves.
template <typename AnyCase>
struct Prepared {
  using Calls = tools::Calls<typename AnyCase::Desc>;

  Prepared(const tools::Device& device, AnyCase given)
      : test(std::move(given)), plan(plan_for(device, test)), stream(device), arena(device) {
    // The second time, the arena has grown, and later stagings keep these addresses.
    restage();
    restage();
  }

  void restage() {
    round_to_storage(test);
    arena.clear(Allocation::kGuarded);
    staged = stage(arena, test, tools::info_of(plan).workspace_bytes);
  }
  lossrt_status run() {
    return Calls::run(plan.get(), &staged.args, staged.workspace, staged.workspace_bytes,
                      stream.get());
  }

  AnyCase test;
  tools::Plan plan;
  tools::Stream stream;
  Arena arena;
  Staged<typename Calls::Args> staged{};
};

// The parameter is a device's name.
class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  [[nodiscard]] const tools::Device& device() const { return *device_; }
  Runner& runner() { return *runner_; }
  [[nodiscard]] bool on_real_gpu() const { return device().is_cuda() && !driver_is_simulated(); }

  // On a real GPU the oracle is the slow part, and gets every core.
  Report run_jobs(size_t count, const std::function<void(Runner&, size_t)>& job) const {
    return check::run_jobs(device(), count, on_real_gpu() ? 0 : 1, job);
  }

 private:
  std::unique_ptr<tools::Device> device_;
  std::unique_ptr<Runner> runner_;
};

std::string name_of_device(const testing::TestParamInfo<std::string>& info);

#define LOSSRT_TEST_ON(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), name_of_device)

}  // namespace lossrt::test
