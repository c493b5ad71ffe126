// What only the simulated driver can show: other GPUs, the driver's calls, and sparse memory.
#include <cuda.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "check/draws.h"
#include "device/elements.h"
#include "fixture.h"
#include "probe.h"
#include "simulator/inspection.h"

namespace lossrt::test {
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

std::vector<CrossEntropyCase> one_case_for_each_walk(const tools::Device& device, int64_t rows) {
  std::vector<CrossEntropyCase> cases;
  for (const std::string walk : {"narrow", "narrow_g4_async", "wide", "split", "strided"}) {
    auto& test = cases.emplace_back(ordinary_cross_entropy({1, rows, 100}, LOSSRT_DTYPE_BF16));
    if (walk == "strided") test.desc().layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
    pin_walk(device, test, walk);
  }
  return cases;
}

template <typename AnyCase>
void expect_only_the_described_launches(const tools::Device& device, const AnyCase& test) {
  Prepared prepared(device, test);
  const std::string text = tools::launches_of(prepared.plan);
  simulator::Counts expected = simulator::counts();
  expected.launches += std::ranges::count(text, '\n') + (text.ends_with('\n') ? 0 : 1);
  tools::require_ok(prepared.run());
  EXPECT_TRUE(simulator::counts() == expected) << text;
}

TEST_P(Simulated, ARunMakesTheDescribedLaunchesAndNeverAllocatesLoadsOrWaits) {
  for (const CrossEntropyCase& test : one_case_for_each_walk(device(), 3)) {
    expect_only_the_described_launches(device(), test);
  }
  expect_only_the_described_launches(device(), ordinary_cross_entropy({1, 20'000, 2}));
  expect_only_the_described_launches(device(), ordinary_pointwise({1, 1, 20'000}));
  expect_only_the_described_launches(device(),
                                     ordinary_divergence(LOSSRT_LOSS_REVERSE_KL, {1, 3, 100}));
}

// Lines of a tensor, 2^32 elements apart and a few more, in pages that exist only once touched.
class SparseLines {
 public:
  static constexpr int64_t kStride = (int64_t{1} << 32) + 4099;

  SparseLines(int64_t lines, std::span<const double> values)
      : line_bytes_(2 * values.size() / lines),
        lines_(lines),
        base_(static_cast<std::byte*>(mmap(nullptr, lines * kStride * 2, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (base_ == MAP_FAILED) throw std::runtime_error("cannot map a sparse tensor");
    const std::vector<std::byte> bytes = tools::encode(LOSSRT_DTYPE_BF16, values);
    for (int64_t line = 0; line < lines; ++line) {
      std::memcpy(base_ + line * kStride * 2, &bytes[line * line_bytes_], line_bytes_);
    }
  }
  SparseLines(const SparseLines&) = delete;
  SparseLines& operator=(const SparseLines&) = delete;
  ~SparseLines() { munmap(base_, lines_ * kStride * 2); }

  [[nodiscard]] void* data() const { return base_; }
  [[nodiscard]] std::vector<double> values() const {
    std::vector<std::byte> bytes(lines_ * line_bytes_);
    for (int64_t line = 0; line < lines_; ++line) {
      std::memcpy(&bytes[line * line_bytes_], base_ + line * kStride * 2, line_bytes_);
    }
    return tools::decode(LOSSRT_DTYPE_BF16, bytes);
  }

 private:
  size_t line_bytes_;
  int64_t lines_;
  std::byte* base_;
};

// Runs in place, in a sparse copy of the input; `point` gives it to the arguments.
template <typename AnyCase>
void check_sparse(const tools::Device& device, const AnyCase& test, int64_t lines,
                  const auto& point) {
  SCOPED_TRACE(test.preference.sku + " " + describe(test));
  Prepared prepared(device, test);
  const SparseLines sparse(lines, prepared.test.input());
  prepared.staged.args.gradient = sparse.data();
  point(prepared.staged.args, sparse.data());
  tools::require_ok(prepared.run());
  Outputs outputs = prepared.staged.collect();
  outputs.at("gradient") = sparse.values();
  ErrorRecord errors;
  judge(prepared.test, outputs, tools::guarantee_of(prepared.plan), errors);
}

TEST_P(Simulated, OffsetsBeyond32BitsReachTheRightElementsInEveryWalk) {
  constexpr int64_t kStride = SparseLines::kStride;
  for (CrossEntropyCase test : one_case_for_each_walk(device(), 3)) {
    std::ranges::fill(test["targets"], 7);
    test.input() = ordinary_pointwise(test.shape).input();
    // With one row, the classes-middle layout is in the same order as the values.
    const bool middle = test.desc().layout == LOSSRT_LAYOUT_CLASSES_MIDDLE;
    if (middle) {
      test.shape = {1, 1, 4};
      test["targets"] = {3};
      test.input().resize(4);
    }
    check_sparse(device(), test, middle ? 4 : 3, [&](auto& args, void* data) {
      args.logits = data;
      (middle ? args.logits_class_stride : args.logits_row_stride) = kStride;
      (middle ? args.gradient_class_stride : args.gradient_row_stride) = kStride;
    });

    test.shape = {3, 1, 100};
    test["targets"] = {0, 99, 50};
    test.input() = ordinary_pointwise(test.shape).input();
    check_sparse(device(), test, 3, [](auto& args, void* data) {
      args.logits = data;
      args.logits_batch_stride = args.gradient_batch_stride = kStride;
    });
  }
  check_sparse(device(), ordinary_pointwise({1, 3, 100}, LOSSRT_DTYPE_BF16), 3,
               [](auto& args, void* data) {
                 args.input = data;
                 args.input_row_stride = args.gradient_row_stride = kStride;
               });
}

TEST(SimulatedDriver, OneThatIsTooOldOrHasNoDeviceIsNamed) {
  const bool built_with_13 = CUDA_VERSION / 1000 == 13;
  const std::string said = Probe("cuda", {built_with_13 ? "LOSSRT_SIMULATOR_DRIVER_VERSION=12090"
                                                        : "LOSSRT_SIMULATOR_DRIVER_VERSION=12020"})
                               .output();
  EXPECT_TRUE(mentions(said, "LOSSRT_STATUS_NO_DRIVER"));
  EXPECT_TRUE(
      mentions(said, built_with_13 ? "needs one for CUDA 13.0" : "needs one for CUDA 12.4"));
  EXPECT_TRUE(mentions(Probe("cuda", {"LOSSRT_SIMULATOR_NO_DEVICE=1"}).output(),
                       "LOSSRT_STATUS_NO_DEVICE"));
}

}  // namespace
}  // namespace lossrt::test
