// The test program for the simulated driver, with what only that can show: other GPUs, the driver's
// calls, and sparse memory.
#include <cuda.h>
#include <sys/mman.h>

#include <algorithm>

#include "check/draws.h"
#include "fixture.h"
#include "probe.h"
#include "simulator/inspection.h"

namespace lossrt::test {

bool driver_is_simulated() { return true; }
std::optional<int64_t> launches_so_far() { return simulator::counts().launches; }

namespace {

// Ampere has no clusters or bulk copies, and the small Blackwell has less shared memory.
using OtherGpus = OnDevice;
LOSSRT_TEST_ON(OtherGpus, "cuda:1", "cuda:2");

TEST_P(OtherGpus, MeetTheirBoundsOnDrawnCases) {
  const std::vector<KindOfCase> kinds = kinds_of_cases();
  expect_clean(run_jobs(40 * kinds.size(), [&](Runner& runner, size_t index) {
    check_draw(runner, kinds[index % kinds.size()], Random(seed() + 1, index), 1 << 12);
  }));
}

TEST_P(OtherGpus, ServeRowsOfAnyLengthByDefault) {
  for (const int64_t classes : {3, 700, 5000, 50'257, 300'001}) {
    runner().check(ordinary_cross_entropy({1, classes > 5000 ? 2 : 40, classes}));
    runner().check(ordinary_divergence(LOSSRT_LOSS_JENSEN_SHANNON, {1, 2, classes}));
  }
}

using Simulated = OnDevice;
LOSSRT_TEST_ON(Simulated, "cuda");

std::vector<CrossEntropyCase> one_case_for_each_walk(const Device& device) {
  std::vector<CrossEntropyCase> cases;
  for (const std::string walk : {"narrow", "narrow_g4_async", "wide", "split", "strided"}) {
    auto& test = cases.emplace_back(ordinary_cross_entropy({1, 3, 100}, LOSSRT_DTYPE_BF16));
    if (walk == "strided") test.desc().layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
    pin_walk(device, test, walk);
  }
  return cases;
}

template <typename AnyCase>
void expect_only_the_described_launches(const Device& device, const AnyCase& test) {
  Prepared prepared(device, test);
  const std::string text = launches_of(prepared.plan);
  simulator::Counts expected = simulator::counts();
  expected.launches += std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
  require_ok(prepared.run());
  EXPECT_TRUE(simulator::counts() == expected) << text;
}

TEST_P(Simulated, ARunMakesTheDescribedLaunchesAndNeverAllocatesLoadsOrWaits) {
  for (const CrossEntropyCase& test : one_case_for_each_walk(device())) {
    expect_only_the_described_launches(device(), test);
  }
  expect_only_the_described_launches(device(), ordinary_cross_entropy({1, 20'000, 2}));
  expect_only_the_described_launches(device(), ordinary_pointwise({1, 1, 20'000}));
  expect_only_the_described_launches(device(),
                                     ordinary_divergence(LOSSRT_LOSS_REVERSE_KL, {1, 3, 100}));
}

// Runs in place, on `lines` lines that lie 2^32 elements apart and a few more, in pages that exist
// only once touched. `stride` is the end of the names of the strides between them.
void check_sparse(const Device& device, Case test, int64_t lines, const std::string& stride) {
  SCOPED_TRACE(test.preference.sku + " " + describe(test));
  constexpr int64_t kStride = (int64_t{1} << 32) + 4099;
  const size_t bytes = 2 * lines * kStride;
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(memory, MAP_FAILED);
  const int64_t width = test.shape.elements() / lines;
  const auto element = [&](int64_t i) {
    return static_cast<std::byte*>(memory) + 2 * (i / width * kStride + i % width);
  };
  Random random(seed());
  test.family->fill_values(test, random, Values::kOrdinary);
  const Plan plan = plan_for(device, test);
  round_to_storage(test, plan);
  for (int64_t i = 0; const double x : test.input()) store_element(test.dtype(), x, element(i++));

  Arena arena(device);
  Staged<> staged = stage(arena, test, plan);
  for (const std::string& operand : {test.family->operands[0].name, std::string("gradient")}) {
    staged.args.point(operand, memory);
    staged.args.set(operand + stride, kStride);
  }
  require_ok(test.family->calls.run(plan.get(), staged.args, staged.workspace,
                                    staged.workspace_bytes, nullptr));
  Outputs outputs = staged.collect();
  for (int64_t i = 0; double& x : outputs.at("gradient"))
    x = load_element(test.dtype(), element(i++));
  munmap(memory, bytes);
  ErrorRecord errors;
  judge(test, outputs, guarantee_of(plan), errors);
}

TEST_P(Simulated, OffsetsBeyond32BitsReachTheRightElementsInEveryWalk) {
  for (CrossEntropyCase test : one_case_for_each_walk(device())) {
    // With one row, the classes-middle layout is in the same order as the values.
    const bool middle = test.desc().layout == LOSSRT_LAYOUT_CLASSES_MIDDLE;
    if (middle) test.shape = {1, 1, 4};
    check_sparse(device(), test, middle ? 4 : 3, middle ? "_class_stride" : "_row_stride");
    test.shape = {3, 1, 100};
    check_sparse(device(), test, 3, "_batch_stride");
  }
  check_sparse(device(), ordinary_pointwise({1, 3, 100}, LOSSRT_DTYPE_BF16), 3, "_row_stride");
}

TEST(SimulatedDriver, OneThatIsTooOldOrHasNoDeviceIsNamed) {
  const bool built_with_13 = CUDA_VERSION / 1000 == 13;
  const std::string version = built_with_13 ? "12090" : "12020";
  const std::string said = Probe("cuda", "LOSSRT_SIMULATOR_DRIVER_VERSION=" + version).output();
  EXPECT_TRUE(mentions(said, "LOSSRT_STATUS_NO_DRIVER"));
  EXPECT_TRUE(
      mentions(said, built_with_13 ? "needs one for CUDA 13.0" : "needs one for CUDA 12.4"));
  EXPECT_TRUE(
      mentions(Probe("cuda", "LOSSRT_SIMULATOR_NO_DEVICE=1").output(), "LOSSRT_STATUS_NO_DEVICE"));
}

}  // namespace
}  // namespace lossrt::test

int main(int argc, char** argv) { return lossrt::test::run_test_program(argc, argv); }
