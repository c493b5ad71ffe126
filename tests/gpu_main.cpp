// The test program for the real driver.
#include <dlfcn.h>

#include "fixture.h"
#include "probe.h"

namespace lossrt::test {

bool driver_is_simulated() { return false; }
std::optional<int64_t> launches_so_far() { return std::nullopt; }

namespace {

TEST(NoGpu, AMissingDriverOrDeviceIsNamedAndTheHostStillWorks) {
  const bool has_driver = dlopen("libcuda.so.1", RTLD_LAZY) != nullptr;
  const std::string said = Probe("cuda", "CUDA_VISIBLE_DEVICES=").output();
  EXPECT_TRUE(mentions(said, has_driver ? "LOSSRT_STATUS_NO_DEVICE" : "LOSSRT_STATUS_NO_DRIVER"));
  EXPECT_TRUE(has_driver || mentions(said, "libcuda.so.1")) << said;
  EXPECT_TRUE(mentions(Probe("host", "CUDA_VISIBLE_DEVICES=").output(), "passed"));
}

}  // namespace
}  // namespace lossrt::test

int main(int argc, char** argv) { return lossrt::test::run_test_program(argc, argv); }
