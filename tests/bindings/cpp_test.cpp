// The C++ binding, on the host and on a GPU.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <cmath>
#include <list>
#include <utility>

#include "lossrt.hpp"

namespace lossrt {
namespace {

static_assert(!std::is_copy_constructible_v<Context>);
static_assert(std::is_nothrow_move_constructible_v<Plan<PointwiseDesc>>);
static_assert(!std::is_assignable_v<Dtype&, Pass>);

template <class Call>
Error error_of(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  return {Status::kOk, ""};
}

TEST(Cpp, APlanTellsWhatItIsAndPromises) {
  const Context host = Context::host();
  const auto plan = host.select(
      CrossEntropyDesc{.rows = 5, .classes = 7, .dtype = Dtype::kF64, .has_argmax = true},
      {.batch_invariant = true});
  EXPECT_EQ(host.info().backend, Backend::kHost);
  EXPECT_TRUE(plan.sku().starts_with("cross_entropy.forward.f64."));
  EXPECT_EQ(plan.info().loss, Loss::kCrossEntropy);
  EXPECT_EQ(plan.workspace_size(), 0);
  EXPECT_EQ(plan.precision_guarantee().arithmetic_dtype, Dtype::kF64);
  EXPECT_TRUE(plan.precision_guarantee().batch_invariant);
  EXPECT_EQ(plan.desc().classes, 7);
  EXPECT_TRUE(plan.desc().has_argmax);
  EXPECT_FALSE(plan.describe().empty());
}

TEST(Cpp, APlanListsItsOperandsAsPlannedOrForARun) {
  const Context host = Context::host();
  const auto plan = host.select(CrossEntropyDesc{.rows = 5, .classes = 7, .logits_row_stride = 8});
  const auto planned = plan.operands();
  EXPECT_STREQ(planned.at(0).name, "logits");
  EXPECT_EQ(planned.at(0).bytes, 39 * sizeof(float));
  EXPECT_EQ(planned.at(1).element_type, ElementType::kI64);
  EXPECT_EQ(planned.back().usage, OperandUsage::kRefused);
  EXPECT_EQ(plan.operands({.rows = 2}).at(0).lines, 2);
  EXPECT_TRUE(host.select(RescaleDesc{}).operands({.columns = 3}).at(0).written);
}

TEST(Cpp, ARefusalThrowsItsStatusAndNamesTheField) {
  const Context host = Context::host();
  const Error error = error_of([&] { host.select(CrossEntropyDesc{.rows = 1}); });
  EXPECT_EQ(error.status(), Status::kOutOfRange);
  EXPECT_TRUE(std::string_view(error.what()).starts_with("LOSSRT_STATUS_OUT_OF_RANGE: classes"));

  const PointwiseDesc desc{.columns = 1};
  EXPECT_EQ(error_of([&] { host.select(desc, {.sku = "none"}); }).status(), Status::kUnknownSku);
  EXPECT_EQ(error_of([&] { host.select(desc).run({}); }).status(), Status::kNullPointer);
  EXPECT_NE(error_of([] { Context::cuda(device_count()); }).status(), Status::kOk);
  EXPECT_NE(error_of([] { Context::from_cuda_context(nullptr); }).status(), Status::kOk);
}

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

// A context, a stream and operands of the back end that is the parameter.
class CppRun : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!on_gpu()) return;
    if (device_count() == 0) GTEST_SKIP() << "there is no GPU";
    check(cudaStreamCreate(&stream_));
    // The stand-in runtime gives the default stream, and makes no context current.
    EXPECT_EQ(context_id(stream_) == 0, stream_ == nullptr);
  }

  static bool on_gpu() { return GetParam() == "cuda"; }
  static Context context() { return on_gpu() ? Context::cuda(0) : Context::host(); }

  void copy(void* to, const void* from, size_t bytes) const {
    if (!on_gpu()) return void(std::memcpy(to, from, bytes));
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_));
    check(cudaStreamSynchronize(stream_));
  }

  std::byte* allocate(size_t bytes) {
    void* memory = on_gpu() ? nullptr : std::malloc(bytes);
    if (on_gpu()) check(cudaMalloc(&memory, bytes));
    memory_.emplace_back(memory, [](void* it) { on_gpu() ? void(cudaFree(it)) : std::free(it); });
    return static_cast<std::byte*>(memory);
  }

  template <class T = float>
  T* put(std::type_identity_t<std::initializer_list<T>> values) {
    std::byte* const memory = allocate(values.size() * sizeof(T));
    copy(memory, values.begin(), values.size() * sizeof(T));
    return reinterpret_cast<T*>(memory);
  }

  template <class Desc>
  void run(const Plan<Desc>& plan, const typename Plan<Desc>::Args& args) {
    plan.run(args, allocate(plan.workspace_size()), plan.workspace_size(), stream_);
  }

  template <class T>
  void expect_values(const T* memory, std::type_identity_t<std::vector<T>> expected) const {
    std::vector<T> values(expected.size());
    copy(values.data(), memory, values.size() * sizeof(T));
    const T tolerance = std::numeric_limits<T>::epsilon() * (on_gpu() ? 100 : 1);
    for (size_t i = 0; i < values.size(); ++i) {
      EXPECT_NEAR(values[i], expected[i], tolerance * std::abs(expected[i])) << i;
    }
  }

  cudaStream_t stream_ = nullptr;

 private:
  std::list<std::shared_ptr<void>> memory_;
};
INSTANTIATE_TEST_SUITE_P(, CppRun, testing::Values("host", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(CppRun, AMovedPlanOutlivesItsContextAndItsGradientCanBeRescaled) {
  auto first = context().select(CrossEntropyDesc{.rows = 1, .classes = 2, .pass = Pass::kFused});
  const auto plan = std::move(first);
  float *logits = put({3, 3}), *loss = put({0});
  run(plan, {.logits = logits, .targets = put<int64_t>({0}), .loss = loss, .gradient = logits});
  expect_values(loss, {std::log(2.0F)});
  expect_values(logits, {-0.5, 0.5});

  const RescaleArgs args{.gradient = logits, .upstream = put({3}), .columns = 2};
  context().select(RescaleDesc{}).run(args, stream_);
  expect_values(logits, {-1.5, 1.5});
}

TEST_P(CppRun, ATunedSkuIsACandidateAndGivesAWeightedHuberLossWithBothGradients) {
  const PointwiseDesc desc{.columns = 2,
                           .delta = 2,
                           .loss = Loss::kHuber,
                           .pass = Pass::kFused,
                           .reduction = Reduction::kSum,
                           .has_weights = true,
                           .has_targets_gradient = true};
  PointwiseArgs args{.input = put({1, 5}),
                     .targets = put({0, 0}),
                     .loss = put({0}),
                     .gradient = put({0, 0}),
                     .targets_gradient = put({0, 0}),
                     .weights = put({4, 0.5})};
  const char* sku = context().tune(desc, args, stream_);
  EXPECT_EQ(std::ranges::count(context().candidates(desc), sku), 1);

  float *loss = put({0}), *gradients = put({0, 0, 0, 0});
  args.loss = loss;
  args.gradient = gradients;
  args.targets_gradient = gradients + 2;
  run(context().select(desc, {.sku = sku}), args);
  expect_values(loss, {6});
  expect_values(gradients, {4, 1, -4, -1});
}

TEST_P(CppRun, LinearCrossEntropyGivesAllThreeGradients) {
  const LinearCrossEntropyDesc desc{.rows = 1,
                                    .features = 1,
                                    .classes = 2,
                                    .pass = Pass::kFused,
                                    .hidden_gradient_kind = GradientKind::kInput,
                                    .weight_gradient_kind = GradientKind::kAccumulated,
                                    .bias_gradient_kind = GradientKind::kReal,
                                    .has_bias = true};
  float *loss = put({0}), *of_hidden = put({0}), *of_weight = put({10, 10}), *of_bias = put({0, 0});
  run(context().select(desc), {.hidden = put({2}),
                               .weight = put({1, 4}),
                               .bias = put({6, 0}),  // both logits are 8
                               .targets = put<int64_t>({0}),
                               .loss = loss,
                               .hidden_gradient = of_hidden,
                               .weight_gradient = of_weight,
                               .bias_gradient = of_bias});
  expect_values(loss, {std::log(2.0F)});
  expect_values(of_hidden, {1.5});
  expect_values(of_weight, {9, 11});
  expect_values(of_bias, {-0.5, 0.5});
}

// The last three classes are another shard's, whose statistics are there already.
TEST_P(CppRun, RunShardedCallsTheAllGatherBetweenSteps) {
  const auto plan = context().select(CrossEntropyDesc{
      .rows = 1, .classes = 3, .pass = Pass::kFused, .shards = 2, .total_classes = 4});
  const size_t part = plan.info().exchange_bytes;
  float *logits = put({5, 5, 5}), *loss = put({0}), *gradient = put({0});
  const int64_t* target = put<int64_t>({0});
  std::byte* all = allocate(2 * part);
  run(plan, {.logits = logits, .targets = target, .first_class = 1, .own_statistics = all + part});
  int calls = 0;
  const auto all_gather = [&](const void* own, void* gathered, size_t bytes) {
    ++calls;
    copy(gathered, own, bytes);
  };
  plan.run_sharded({.logits = logits,
                    .targets = target,
                    .loss = loss,
                    .gradient = gradient,
                    .classes = 1,
                    .own_statistics = allocate(part),
                    .all_statistics = all},
                   all_gather, allocate(plan.workspace_size()), plan.workspace_size(), stream_);
  EXPECT_EQ(calls, 1);
  expect_values(loss, {std::log(4.0F)});
  expect_values(gradient, {-0.75});
}

TEST_P(CppRun, AForwardKlGivesTheStudentsGradient) {
  const DivergenceDesc desc{
      .rows = 1, .classes = 2, .temperature = 2, .pass = Pass::kFused, .dtype = Dtype::kF64};
  double *logits = put<double>({0, 0}), *teacher = put<double>({1, -HUGE_VAL});
  double* loss = put<double>({0});
  run(context().select(desc),
      {.logits = logits, .teacher = teacher, .loss = loss, .gradient = logits});
  expect_values(loss, {std::log(2.0)});
  expect_values(logits, {-0.25, 0.25});
}

}  // namespace
}  // namespace lossrt
