// Graphs, threads, contexts and the lifetime of handles; and rescaling a gradient.
#include <algorithm>
#include <cmath>

#include "device/driver.h"
#include "device/elements.h"
#include "fixture.h"
#include "probe.h"

namespace lossrt::test {
namespace {

CUcontext current_context() {
  CUcontext context = nullptr;
  tools::driver().CtxGetCurrent(&context);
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
    const lossrt_guarantee guarantee = tools::guarantee_of(prepared.plan);
    const tools::Graph graph(prepared.stream, [&] { tools::require_ok(prepared.run()); });

    for (const int step : {1, 2}) {
      prepared.test["targets"] = ordinary_cross_entropy(shape, LOSSRT_DTYPE_F32, step)["targets"];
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
  const tools::Plan plan = plan_for(device(), ordinary_cross_entropy(shape));
  expect_clean(tools::run_jobs(device(), 64, 8, [&](Runner& runner, size_t index) {
    EXPECT_EQ(current_context(), nullptr);
    runner.check(ordinary_cross_entropy(shape, LOSSRT_DTYPE_F32, index), plan);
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
    for (int i = 0; i < kRuns; ++i) tools::require_ok(prepared.run());
    Outputs often = prepared.staged.collect();
    EXPECT_NEAR(often.at("loss")[0], kRuns * once.at("loss")[0],
                kRuns * 0x1p-23 * often.at("loss")[0]);
    often.at("loss") = once.at("loss");
    require_identical(once, often);
  }
}

TEST_P(Gpu, AContextCanComeFromAStreamOrFromAGivenOrCurrentCudaContext) {
  const CrossEntropyCase test = ordinary_cross_entropy({1, 7, 50});
  const tools::Stream stream(device());
  lossrt_context made[3] = {};
  EXPECT_EQ(lossrt_context_create_from_cuda_context(nullptr, made), LOSSRT_STATUS_NO_DEVICE);
  EXPECT_EQ(lossrt_context_create_cuda(1000, made), LOSSRT_STATUS_NO_DEVICE);
  EXPECT_TRUE(mentions(lossrt_last_error(), "device"));

  tools::require_ok(lossrt_context_create_from_stream(stream.get(), &made[0]));
  tools::require_ok(lossrt_context_create_from_cuda_context(device().cuda_context(), &made[1]));
  {
    const tools::CurrentContext current(device().cuda_context());
    tools::require_ok(lossrt_context_create_from_cuda_context(nullptr, &made[2]));
    EXPECT_EQ(current_context(), device().cuda_context());
  }
  for (lossrt_context each : made) {
    const tools::Context context(each);
    runner().check(test, tools::select_plan(each, descriptor_of(test)));
  }
  EXPECT_EQ(current_context(), nullptr);
}

using Handles = OnDevice;
LOSSRT_TEST_ON(Handles, "host", "cuda");

TEST_P(Handles, MayBeDestroyedInAnyOrderWithWorkInFlight) {
  for (const bool context_first : {true, false}) {
    Prepared prepared(device(), ordinary_cross_entropy({1, 50, 500}));
    auto own = std::make_unique<tools::Device>(GetParam());
    prepared.plan = plan_for(*own, prepared.test);
    const lossrt_guarantee guarantee = tools::guarantee_of(prepared.plan);
    const std::string sku_copy = tools::info_of(prepared.plan).sku;
    const char* sku = tools::info_of(prepared.plan).sku;
    if (context_first) own.reset();
    // The null stream needs no current context either.
    tools::require_ok(lossrt_cross_entropy_run(prepared.plan.get(), &prepared.staged.args,
                                               prepared.staged.workspace,
                                               prepared.staged.workspace_bytes, nullptr));
    prepared.plan.reset();
    own.reset();
    prepared.judge_outputs(guarantee);
    EXPECT_EQ(sku, sku_copy);
  }
}

class Rescale : public OnDevice {
 protected:
  // Returns the gradient's bytes, after checking that nothing else has changed.
  std::vector<std::byte> rescale(int32_t dtype, int32_t loss_type, const View& view,
                                 std::span<const std::byte> gradient, double upstream,
                                 std::optional<double> scale) {
    Arena arena(device());
    arena.clear(Allocation::kGuarded);
    const auto scalar = [&](const char* name, int32_t type, double value) {
      const Tensor one =
          arena.place(name, {{1, 1, 1}}, tools::element_bytes(type), 1, Poison::kNan);
      arena.write(one, tools::encode(type, {&value, 1}));
      return one.address;
    };
    const Tensor tensor =
        arena.place("gradient", view, tools::element_bytes(dtype), view.row_stride, Poison::kHuge);
    arena.write(tensor, gradient);
    auto args = tools::initialised(lossrt_rescale_args_init);
    args.gradient = tensor.address;
    args.upstream = scalar("upstream", stored_dtype(dtype, loss_type), upstream);
    if (scale) args.gradient_scale = scalar("gradient_scale", tools::real_dtype(dtype), *scale);
    args.batches = view.shape.batches;
    args.rows = view.shape.rows;
    args.columns = view.shape.columns;
    args.gradient_batch_stride = view.batch_stride;
    args.gradient_row_stride = view.row_stride;
    arena.upload();

    const lossrt_rescale_desc desc{sizeof desc, dtype, loss_type};
    lossrt_plan selected = nullptr;
    tools::require_ok(lossrt_rescale_select(device().context(), &desc, &selected));
    const tools::Plan plan(selected);
    EXPECT_EQ(tools::info_of(plan).workspace_bytes, 0U);
    tools::require_ok(lossrt_rescale_run(selected, &args, nullptr));
    arena.download();
    std::vector<std::byte> result = arena.read(tensor);
    arena.require_rest_untouched();
    return result;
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
      std::vector<double> values(view.shape.elements());
      for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 83) - 40;
      const std::vector<std::byte> gradient = tools::encode(dtype, values);
      for (double& value : values) value *= 0.75;
      const std::vector<std::byte> expected = tools::encode(dtype, values);
      EXPECT_TRUE(rescale(dtype, LOSSRT_VALUE_TYPE_REAL, view, gradient, 768, 1024) == expected);
      EXPECT_TRUE(rescale(dtype, LOSSRT_VALUE_TYPE_INPUT, view, gradient, 0.75, {}) == expected);
    }
  }
}

TEST_P(Rescale, DoesNotTouchTheGradientForAFactorOfOneOrAScaleOfZero) {
  // Signalling NaNs in f32, which any multiplication would make quiet.
  const std::vector<uint32_t> bits(100, 0x7f800001);
  const auto gradient = std::as_bytes(std::span(bits));
  for (const auto& [upstream, scale] : {std::pair{48.0, 48.0}, {5.0, 0.0}}) {
    EXPECT_TRUE(
        std::ranges::equal(gradient, rescale(LOSSRT_DTYPE_F32, LOSSRT_VALUE_TYPE_REAL,
                                             {{1, 1, 100}, 100, 100}, gradient, upstream, scale)));
  }
}

}  // namespace
}  // namespace lossrt::test
