// Runs a linear cross entropy in poisoned memory, and judges what it wrote.
#pragma once

#include "fixture.h"
#include "linear_oracle.h"

namespace lossrt::test {

// One rank's operands in device memory. Every output that the plan offers is asked for.
class LinearRank {
 public:
  // `test` outlives it. It holds `count` classes from `first` on.
  LinearRank(const tools::Device& device, const LinearCase& test, const tools::Plan& plan,
             int64_t first, int64_t count);
  LinearRank(const tools::Device& device, const LinearCase& test, const tools::Plan& plan)
      : LinearRank(device, test, plan, 0, test.classes) {}

  lossrt_status run(lossrt_stream stream) const;
  // Throws if any other byte has changed.
  ByOutput<double> outputs();
  // Throws if an output is outside the guarantee.
  void judge(const ByOutput<double>& outputs, const lossrt_guarantee& guarantee) const;

  Arena arena;
  LinearArgs args;
  void* workspace;
  size_t workspace_bytes;

 private:
  struct Output {
    Tensor tensor;
    int32_t dtype;  // 0 for int64_t
  };

  Tensor place(const char* name, int64_t rows, int64_t columns, int64_t stride, size_t bytes);
  const void* input(const char* name, int32_t dtype, std::span<const double> values,
                    int64_t columns = 1, int64_t stride = 0);
  void* output(const char* name, int32_t dtype, bool accumulated, int64_t rows, int64_t columns = 1,
               int64_t stride = 0);
  void stage_inputs();
  void stage_outputs();

  const LinearCase& test_;
  lossrt_plan plan_;
  int64_t first_;
  int64_t count_;
  std::vector<Output> outputs_;
};

// With the case's walk, if it has one.
tools::Plan plan_for(const tools::Device& device, const LinearCase& test);

// Runs and judges each rank, and returns the first one's outputs. All ranks must agree to the bit.
ByOutput<double> run_linear(const tools::Device& device, const LinearCase& test);

// Skips where a GPU has no cuBLASLt.
class OnLinearDevice : public OnDevice {
 protected:
  void SetUp() override;
  // Reports the failures together.
  void expect_all_right(const std::vector<LinearCase>& tests) const;
};

}  // namespace lossrt::test
