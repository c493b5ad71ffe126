// Every family keeps its bits under a green context, on a small stack, and after a fork.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "device/driver.h"
#include "fixture.h"
#include "probe.h"
#include "skus/sample.h"

namespace lossrt::test {
namespace {

class GreenContext : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped()) return;
    CUdevResource whole{};
    CUdevResource part{};
    unsigned groups = 1;
    CUdevResourceDesc desc = nullptr;
    CUgreenCtx green = nullptr;
    LOSSRT_CUDA(cuDeviceGetDevResource, 12040)(0, &whole, CU_DEV_RESOURCE_TYPE_SM);
    LOSSRT_CUDA(cuDevSmResourceSplitByCount, 12040)(&part, &groups, &whole, nullptr, 0, 8);
    LOSSRT_CUDA(cuDevResourceGenerateDesc, 12040)(&desc, &part, 1);
    LOSSRT_CUDA(cuGreenCtxCreate, 12040)(&green, desc, 0, CU_GREEN_CTX_DEFAULT_STREAM);
    LOSSRT_CUDA(cuCtxFromGreenCtx, 12040)(&context_, green);
    multiprocessors_ = static_cast<int>(part.sm.smCount);
    const CurrentContext current(context_);
    LOSSRT_CUDA(cuStreamCreate, 2000)(&stream_, CU_STREAM_NON_BLOCKING);
  }

  // Waits for `stream`, and for the copies that Buffer makes.
  uint64_t run_in_green(const Sample& sample, const Plan& plan, CUstream stream) const {
    const CurrentContext current(stream == nullptr ? context_ : nullptr);
    return sample.run(device(), plan, stream, [&] {
      for (const auto& [context, busy] :
           {std::pair(device().cuda_context(), CUstream{}), {context_, stream}}) {
        const CurrentContext its(context);
        LOSSRT_CUDA(cuStreamSynchronize, 2000)(busy);
      }
    });
  }

  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  int multiprocessors_ = 0;
};
LOSSRT_TEST_ON(GreenContext, "cuda");

constexpr std::array kOfEachFamily{
    "cross_entropy.fused.bf16.plain.wide_t256_c1.v1", "reverse_kl.fused.f32.plain.wide_t256_c1.v1",
    "linear_cross_entropy.fused.f32.plain.tiles_r8_c16.v1", "huber.backward.f16.plain.flat_t256.v1",
    "rescale.backward.f32.plain.flat.v1"};

TEST_P(GreenContext, HasAnIdOfItsOwnWhichItsDefaultStreamShares) {
  const auto id_of = [](CUcontext current, lossrt_stream stream) {
    const CurrentContext scope(current);
    uint64_t id = 7;
    require_ok(lossrt_stream_get_context_id(stream, &id));
    return id;
  };
  EXPECT_EQ(id_of(nullptr, nullptr), 0U);
  EXPECT_NE(id_of(device().cuda_context(), nullptr), 0U);
  EXPECT_NE(id_of(nullptr, stream_), id_of(device().cuda_context(), nullptr));
  EXPECT_EQ(id_of(device().cuda_context(), stream_), id_of(context_, nullptr));
}

TEST_P(GreenContext, IsPlannedForAndRunsEveryCandidate) {
  lossrt_context made = nullptr;
  require_ok(lossrt_context_create_from_stream(stream_, &made));
  const Context context(made);
  auto info = initialised(lossrt_context_info_init);
  require_ok(lossrt_context_get_info(made, &info));
  EXPECT_EQ(info.multiprocessors, multiprocessors_);

  std::vector<const char*> skus(kOfEachFamily.begin(), kOfEachFamily.end());
  const auto desc = Sample(skus[0]).calls.descriptor.as<lossrt_cross_entropy_desc>();
  for (const std::string_view sku : candidates(made, desc)) {
    if (sku.find("plain.wide_t256") != std::string_view::npos) skus.push_back(sku.data());
  }
  for (const char* sku : skus) {
    const Sample sample(sku);
    EXPECT_EQ(run_in_green(sample, sample.select(made), stream_),
              sample.run(device(), sample.select(device().context())))
        << sku;
  }
}

TEST_P(GreenContext, TakesAPlanOfTheWholeGpuUnlessItsClustersDoNotFit) {
  for (CUstream stream : {stream_, CUstream{}}) {
    for (const char* sku : kOfEachFamily) {
      const Sample sample(sku);
      const Plan plan = sample.select(device().context());
      EXPECT_EQ(run_in_green(sample, plan, stream), sample.run(device(), plan)) << sku;
    }
    for (const char* sku : {"cross_entropy.fused.bf16.plain.wide_t256_c16.v1",
                            "forward_kl.fused.f32.plain.wide_t256_c16.v1"}) {
      const Sample sample(sku);
      const Plan plan = sample.select(device().context());
      const std::optional<int64_t> launches = launches_so_far();
      EXPECT_THROW(run_in_green(sample, plan, stream), StatusError) << sku;
      EXPECT_TRUE(mentions(lossrt_last_error(), "green context"));
      EXPECT_EQ(launches_so_far(), launches);
    }
  }
}

// The child's exit status, or -1 if it hung or crashed.
int in_child(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(body());
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

using Forked = OnDevice;
LOSSRT_TEST_ON(Forked, "cuda");

TEST_P(Forked, AChildOfAProcessThatUsedCudaIsToldSo) {
  const auto desc = Sample(kOfEachFamily[0]).calls.descriptor.as<lossrt_cross_entropy_desc>();
  const auto select = [&] {
    lossrt_plan plan = nullptr;
    const lossrt_status status =
        lossrt_cross_entropy_select(device().context(), &desc, nullptr, &plan);
    return mentions(lossrt_last_error(), "fork") ? status : 0;
  };
  EXPECT_EQ(in_child(select), LOSSRT_STATUS_NO_DRIVER);
}

// These run on the library as shipped: the sanitizers enlarge frames, and have locks of their own.
TEST(NoGpu, AChildForkedWhileOtherThreadsSelectCanSelect) {
  if (driver_is_simulated()) GTEST_SKIP();
  const Device host("host");
  const auto select_all = [&] {
    for (const char* sku : kOfEachFamily) (void)Sample(sku).select(host.context(), false);
    return 0;
  };
  const auto desc = Sample(kOfEachFamily[3]).calls.descriptor.as<lossrt_pointwise_desc>();
  const auto keep_selecting = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) select_plan(host.context(), desc);
  };
  const std::array rivals{std::jthread(keep_selecting), std::jthread(keep_selecting)};
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(in_child(select_all), 0) << "child " << i;
}

TEST(NoGpu, EveryHostSkuRunsOnAStackOf48KiB) {
  if (driver_is_simulated()) GTEST_SKIP();
  const auto run_all = [](void*) -> void* {
    const Device host("host");
    for (const std::string& sku : released_skus(0, 1)) {
      const Sample sample(sku);
      sample.run(host, sample.select(host.context()));
    }
    return nullptr;
  };
  const auto on_small_stack = [&] {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 48 << 10);
    pthread_attr_setguardsize(&attributes, 1 << 20);  // so that no large frame jumps over it
    pthread_t thread{};
    const int error = pthread_create(&thread, &attributes, run_all, nullptr);
    return error != 0 ? error : pthread_join(thread, nullptr);
  };
  EXPECT_EQ(in_child(on_small_stack), 0);
}

}  // namespace
}  // namespace lossrt::test
