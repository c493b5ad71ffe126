// The devices that tests run on, and the steps that most tests share.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "check/random.h"
#include "check/runner.h"
#include "check/skus.h"
#include "device/elements.h"
#include "oracle/judge.h"

namespace lossrt::test {

using namespace tools;  // NOLINT(google-build-using-namespace): the tests' whole vocabulary

// Each test program defines these two.
bool driver_is_simulated();
// Empty where the driver cannot tell.
std::optional<int64_t> launches_so_far();

int run_test_program(int argc, char** argv);

// The environment variable's value, if it is set.
int64_t setting(const char* name, int64_t otherwise);
uint64_t seed();
inline bool is_light() { return setting("LOSSRT_TEST_LIGHT", 0) == 1; }

void expect_clean(const Report& report);

// A case whose options and flags can be reached with their types.
template <typename DescOfFamily, int32_t kFirstLoss>
struct CaseOf : Case {
  using Desc = DescOfFamily;
  using Args = Calls<Desc>::Args;

  explicit CaseOf(Case untyped) : Case(std::move(untyped)) {}
  CaseOf() : Case(kFirstLoss) {}

  Desc& desc() { return descriptor.template as<Desc>(); }
  const Desc& desc() const { return descriptor.template as<Desc>(); }
  Args& args() { return arguments.template as<Args>(); }

  friend Desc descriptor_of(const CaseOf& test) {
    return tools::descriptor_of(test).template as<Desc>();
  }
  friend Args arguments_of(const CaseOf& test) {
    return tools::arguments_of(test).template as<Args>();
  }
};
using CrossEntropyCase = CaseOf<lossrt_cross_entropy_desc, LOSSRT_LOSS_CROSS_ENTROPY>;
using LinearCase = CaseOf<lossrt_linear_cross_entropy_desc, LOSSRT_LOSS_LINEAR_CROSS_ENTROPY>;
using DivergenceCase = CaseOf<lossrt_divergence_desc, LOSSRT_LOSS_FORWARD_KL>;
using PointwiseCase = CaseOf<lossrt_pointwise_desc, LOSSRT_LOSS_SMOOTH_L1>;

inline std::vector<int32_t> divergences() { return DivergenceCase().family->losses(); }
inline std::vector<int32_t> pointwise_losses() { return PointwiseCase().family->losses(); }

// With an auxiliary operand, if the loss takes one.
inline void set_pointwise_loss(PointwiseCase& test, int32_t loss) {
  test.desc().loss = loss;
  if (loss == LOSSRT_LOSS_GAUSSIAN_NLL || loss == LOSSRT_LOSS_MARGIN_RANKING)
    test["auxiliary"].assign(test.input().size(), 0.75);
}
inline const auto& cross_entropy_variants() {
  return family_of(LOSSRT_LOSS_CROSS_ENTROPY).variants;
}

// A fused mean of ordinary values. Each stream gives other values.
Case ordinary(Case test, Shape shape, int32_t dtype = LOSSRT_DTYPE_F32, uint64_t stream = 0);
inline CrossEntropyCase ordinary_cross_entropy(Shape shape, int32_t dtype = LOSSRT_DTYPE_F32) {
  return CrossEntropyCase(ordinary(CrossEntropyCase(), shape, dtype));
}
inline DivergenceCase ordinary_divergence(int32_t loss, Shape shape) {
  return DivergenceCase(ordinary(Case(loss), shape));
}
inline PointwiseCase ordinary_pointwise(Shape shape, int32_t dtype = LOSSRT_DTYPE_F32) {
  return PointwiseCase(ordinary(PointwiseCase(), shape, dtype));
}
// With a bias and all three gradients, and pinned to the walk if one is given.
LinearCase ordinary_linear(const Device& device, int64_t rows, int64_t features, int64_t classes,
                           int32_t dtype, const std::string& walk = "",
                           int32_t logits_type = LOSSRT_VALUE_TYPE_INPUT);

// Whether it is an sm_90 GPU, and the build has machine code for one.
bool runs_sm_90_code(const Device& device);

// Pins the first candidate with this walk, or of this kind of walk.
void pin_walk(const Device& device, Case& test, const std::string& walk);

// Runs a small case's rows many times over, to reach sizes that the oracle could not follow.
// The case has one batch, or the classes-middle layout, in which case its batches repeat. It has
// no optional input. A mean's gradient is scaled by the number of copies, so each
// copy should give what the case alone would. Judges the first and the last copy and up to 40 more,
// and returns the last one's outputs.
Outputs check_repeated(const Device& device, Case test, int64_t copies);

// A case in device memory with its plan, for tests that make the calls themselves.
template <typename AnyCase>
struct Prepared {
  using Calls = tools::Calls<typename AnyCase::Desc>;

  Prepared(const Device& device, AnyCase given)
      : test(std::move(given)), plan(plan_for(device, test)), stream(device), arena(device) {
    // The second time, the arena has grown, and later stagings keep these addresses.
    restage();
    restage();
  }

  void restage() {
    round_to_storage(test, plan);
    arena.clear(Allocation::kGuarded);
    const auto [args, workspace, workspace_bytes, collect] = stage(arena, test, plan);
    staged = {args.template as<typename Calls::Args>(), workspace, workspace_bytes, collect};
  }
  lossrt_status run() {
    return Calls::kRun(plan.get(), &staged.args, staged.workspace, staged.workspace_bytes,
                       stream.get());
  }
  // Waits for the run, and throws if its outputs break the guarantee.
  void judge_outputs(const lossrt_guarantee& guarantee) {
    ErrorRecord errors;
    stream.synchronize();
    judge(test, staged.collect(), guarantee, errors);
  }

  AnyCase test;
  Plan plan;
  Stream stream;
  Arena arena;
  Staged<typename Calls::Args> staged{};
};

// The parameter is a device's name.
class OnDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  const Device& device() const { return *device_; }
  Runner& runner() { return *runner_; }
  bool on_real_gpu() const { return device().is_cuda() && !driver_is_simulated(); }

  // On a real GPU the oracle is the slow part, and gets every core, except under a sanitizer.
  Report run_jobs(size_t count, const std::function<void(Runner&, size_t)>& job) const {
    return tools::run_jobs(device(), count, on_real_gpu() && !is_light() ? 0 : 1, job);
  }

 private:
  std::unique_ptr<Device> device_;
  std::unique_ptr<Runner> runner_;
};

// Skips where a GPU has no cuBLASLt.
class OnLinearDevice : public OnDevice {
 protected:
  void SetUp() override;
};

std::string name_of_device(const testing::TestParamInfo<std::string>& info);

#define LOSSRT_TEST_ON(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), name_of_device)

}  // namespace lossrt::test
