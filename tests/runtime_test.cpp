// Graphs, threads, contexts and the lifetime of handles; and rescaling a gradient.
#include <algorithm>
#include <cmath>

#include "device/driver.h"
#include "fixture.h"
#include "probe.h"

namespace lossrt::test {
namespace {

CUcontext current_context() {
  CUcontext context = nullptr;
  LOSSRT_CUDA(cuCtxGetCurrent, 4000)(&context);
  return context;
}

using Gpu = OnDevice;
LOSSRT_TEST_ON(Gpu, "cuda");

TEST_P(Gpu, AGraphOutlivesItsPlanAndReplaysWithNewTargetsAndUpstream) {
  for (const auto& [walk, shape] : {std::pair{"narrow", Shape{1, 5000, 10}},
                                    {"wide", {1, 12, 3001}},
                                    {"split", {1, 2, 40'001}}}) {
    CrossEntropyCase test = ordinary_cross_entropy(shape);
    test["upstream"] = {1};
    pin_walk(device(), test, walk);
    Prepared prepared(device(), test);
    const lossrt_guarantee guarantee = guarantee_of(prepared.plan);
    const Graph graph(prepared.stream, [&] { require_ok(prepared.run()); });

    for (const int step : {1, 2}) {
      prepared.test["targets"] =
          ordinary(CrossEntropyCase(), shape, LOSSRT_DTYPE_F32, step)["targets"];
      prepared.test["targets"][step - 1] = -100;
      prepared.test["upstream"] = {-2.5 * step};
      const void* captured = prepared.staged.args.gradient;
      prepared.restage();
      ASSERT_EQ(prepared.staged.args.gradient, captured);
      if (step == 2) prepared.plan.reset();
      graph.launch(prepared.stream);
      prepared.judge_outputs(guarantee);
    }
  }
}

TEST_P(Gpu, OnePlanRunsFromEightThreadsWithNoCurrentContext) {
  const Shape shape{1, on_real_gpu() ? 300 : 4, 3001};
  const Plan plan = plan_for(device(), ordinary_cross_entropy(shape));
  expect_clean(tools::run_jobs(device(), 64, 8, [&](Runner& runner, size_t index) {
    EXPECT_EQ(current_context(), nullptr);
    runner.check(ordinary(CrossEntropyCase(), shape, LOSSRT_DTYPE_F32, index), plan);
    EXPECT_EQ(current_context(), nullptr);
  }));
}

// With dependent launches, a run must not start on a workspace that the last one still uses.
TEST_P(Gpu, RunsThatFollowEachOtherWithNoWaitMayShareAWorkspace) {
  constexpr int kRuns = 16;
  for (const auto& [walk, shape] : {std::pair{"narrow", Shape{1, 5000, 10}},
                                    {"wide", {1, on_real_gpu() ? 700 : 3, 3001}},
                                    {"split", {1, 2, 9001}}}) {
    CrossEntropyCase test = ordinary_cross_entropy(shape);
    test.unwanted = {"invalid_count"};
    test["loss"] = {0};
    pin_walk(device(), test, walk);
    const Outputs once = runner().check(test);
    Prepared prepared(device(), test);
    for (int i = 0; i < kRuns; ++i) require_ok(prepared.run());
    Outputs often = prepared.staged.collect();
    EXPECT_NEAR(often.at("loss")[0], kRuns * once.at("loss")[0],
                kRuns * 0x1p-23 * often.at("loss")[0]);
    often.at("loss") = once.at("loss");
    require_identical(once, often);
  }
}

TEST_P(Gpu, AContextCanComeFromAStreamOrFromAGivenOrCurrentCudaContext) {
  const CrossEntropyCase test = ordinary_cross_entropy({1, 7, 50});
  const Stream stream(device());
  lossrt_context made[3] = {};
  EXPECT_EQ(lossrt_context_create_from_cuda_context(nullptr, made), LOSSRT_STATUS_NO_DEVICE);
  EXPECT_EQ(lossrt_context_create_cuda(1000, made), LOSSRT_STATUS_NO_DEVICE);
  EXPECT_TRUE(mentions(lossrt_last_error(), "device"));

  require_ok(lossrt_context_create_from_stream(stream.get(), &made[0]));
  require_ok(lossrt_context_create_from_cuda_context(device().cuda_context(), &made[1]));
  {
    const CurrentContext current(device().cuda_context());
    require_ok(lossrt_context_create_from_cuda_context(nullptr, &made[2]));
    EXPECT_EQ(current_context(), device().cuda_context());
  }
  for (lossrt_context each : made) {
    const Context context(each);
    runner().check(test, select_plan(each, descriptor_of(test)));
  }
  EXPECT_EQ(current_context(), nullptr);
}

using Handles = OnDevice;
LOSSRT_TEST_ON(Handles, "host", "cuda");

TEST_P(Handles, MayBeDestroyedInAnyOrderWithWorkInFlight) {
  for (const bool context_first : {true, false}) {
    Prepared prepared(device(), ordinary_cross_entropy({1, 50, 500}));
    auto own = std::make_unique<Device>(GetParam());
    prepared.plan = plan_for(*own, prepared.test);
    const lossrt_guarantee guarantee = guarantee_of(prepared.plan);
    const std::string sku_copy = info_of(prepared.plan).sku;
    const char* sku = info_of(prepared.plan).sku;
    if (context_first) own.reset();
    // The null stream needs no current context either.
    require_ok(lossrt_cross_entropy_run(prepared.plan.get(), &prepared.staged.args,
                                        prepared.staged.workspace, prepared.staged.workspace_bytes,
                                        nullptr));
    prepared.plan.reset();
    own.reset();
    prepared.judge_outputs(guarantee);
    EXPECT_EQ(sku, sku_copy);
  }
}

class Rescale : public OnDevice {
 protected:
  static int64_t lead(const View& view) { return 256 + view.row_stride % 8; }

  // Returns what becomes of `memory`, in which the gradient starts after `lead` elements.
  std::vector<std::byte> rescale(const lossrt_rescale_desc& desc, const View& view,
                                 std::span<const std::byte> memory, double upstream,
                                 const std::vector<double>& scale) {
    const Buffer gradient(device(), memory);
    const Buffer above(device(), encode(stored_dtype(desc.dtype, desc.loss_type), {&upstream, 1}));
    const Buffer below(device(), encode(real_dtype(desc.dtype), scale));
    const lossrt_rescale_args args{
        sizeof args,        gradient.data() + lead(view) * element_bytes(desc.dtype),
        above.data(),       below.data(),
        view.shape.batches, view.shape.rows,
        view.shape.columns, view.batch_stride,
        view.row_stride};
    lossrt_plan selected = nullptr;
    require_ok(lossrt_rescale_select(device().context(), &desc, &selected));
    const Plan plan(selected);
    EXPECT_EQ(info_of(plan).workspace_bytes, 0U);
    require_ok(lossrt_rescale_run(selected, &args, nullptr));
    return gradient.download();
  }
};
LOSSRT_TEST_ON(Rescale, "host", "cuda");

TEST_P(Rescale, MultipliesByUpstreamOverScaleAndLeavesPaddingAlone) {
  for (const int32_t dtype : kDtypes) {
    for (const View& view : {View{{1, 1, 1}, 1, 1},
                             {{1, 1, 20'003}, 20'003, 20'003},
                             {{3, 9, 37}, 400, 41},
                             {{2, 4, 64}, 256, 64},
                             {{1, 0, 5}, 0, 5}}) {
      std::vector<double> values(view.span() + 2 * lead(view));
      for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 83) - 40;
      const std::vector<std::byte> before = encode(dtype, values);
      for (int64_t i = 0; i < view.shape.elements(); ++i)
        values[lead(view) + view.position(i)] *= 0.75;
      lossrt_rescale_desc desc{sizeof desc, dtype, LOSSRT_VALUE_TYPE_REAL};
      EXPECT_TRUE(rescale(desc, view, before, 768, {1024}) == encode(dtype, values));
      desc.loss_type = LOSSRT_VALUE_TYPE_INPUT;
      EXPECT_TRUE(rescale(desc, view, before, 0.75, {}) == encode(dtype, values));
    }
  }
}

TEST_P(Rescale, DoesNotTouchTheGradientForAFactorOfOneOrAScaleOfZero) {
  // Signalling NaNs in f32, which any multiplication would make quiet.
  const std::vector<uint32_t> bits(356, 0x7f800001);
  const auto before = std::as_bytes(std::span(bits));
  const auto desc = initialised(lossrt_rescale_desc_init);
  EXPECT_TRUE(std::ranges::equal(before, rescale(desc, {{1, 1, 100}}, before, 48, {48})));
  EXPECT_TRUE(std::ranges::equal(before, rescale(desc, {{1, 1, 100}}, before, 5, {0})));
}

}  // namespace
}  // namespace lossrt::test
