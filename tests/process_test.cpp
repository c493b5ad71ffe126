// The log, run-time compilation and its cache, and what stays the same from process to process.
#include <dlfcn.h>

#include <deque>
#include <fstream>

#include "fixture.h"
#include "probe.h"

namespace lossrt::test {
namespace {

namespace fs = std::filesystem;

std::string with_cache(const fs::path& folder) {
  return formatted("LOSSRT_TEST_COMPILE=1 LOSSRT_CACHE_DIR='{}'", folder.string());
}

using Processes = OnDevice;
LOSSRT_TEST_ON(Processes, "host", "cuda");

TEST_P(Processes, AnotherProcessGetsTheSameFingerprintAndBitsAndOnlyLogsOnRequest) {
  Probe quiet_probe(GetParam(), "LOSSRT_LOG=0");
  Probe logging_probe(GetParam(), "LOSSRT_LOG=1");
  const std::string quiet = quiet_probe.output();
  const std::string logged = logging_probe.output();
  ASSERT_TRUE(quiet.starts_with("passed as built cross_entropy.fused.bf16.")) << quiet;
  ASSERT_TRUE(logged.ends_with(quiet)) << logged;

  const std::string log = logged.substr(0, logged.size() - quiet.size());
  const size_t sku_at = quiet.find("cross_entropy");
  EXPECT_TRUE(mentions(log, quiet.substr(sku_at, quiet.find(' ', sku_at) - sku_at)));
  // One lane cannot take a row of this length, and the log must say so.
  EXPECT_TRUE(!device().is_cuda() || mentions(log, "narrow_g1")) << log;
}

class Compiling : public OnDevice {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped()) return;
    const char* named = std::getenv("LOSSRT_NVRTC");
    for (const char* library : {named, "libnvrtc.so.13", "libnvrtc.so.12"}) {
      if (library != nullptr && dlopen(library, RTLD_LAZY) != nullptr) return;
    }
    GTEST_SKIP() << "NVRTC is not on the library path";
  }
};
LOSSRT_TEST_ON(Compiling, "cuda");

TEST_P(Compiling, ACompiledPlanSaysSoAndAlsoServesFewerClasses) {
  for (const int64_t classes : {37, 9001}) {
    CrossEntropyCase test = ordinary_cross_entropy({1, 21, classes}, LOSSRT_DTYPE_F16);
    test.desc().label_smoothing = 0.05;
    test.desc().has_entropy = 1;
    test["upstream_entropy"].assign(21, 0.5);
    const lossrt_plan_info built = info_of(plan_for(device(), test));
    test.preference.allow_compile = true;
    const Plan plan = plan_for(device(), test);
    EXPECT_NE(built.origin, LOSSRT_ORIGIN_COMPILED);
    EXPECT_EQ(info_of(plan).origin, LOSSRT_ORIGIN_COMPILED);
    EXPECT_NE(info_of(plan).fingerprint, built.fingerprint);
    runner().check(test, plan);

    test.surplus.columns = classes / 3;
    test.shape.columns -= classes / 3;
    Random random(seed());
    test.family->fill_values(test, random, Values::kHard);
    runner().check(test, plan);
  }
}

TEST_P(Compiling, TheCacheSurvivesConcurrentProcessesAndACorruptEntry) {
  const TemporaryFolder cache;
  std::deque<Probe> rivals;
  for (int i = 0; i < 3; ++i) rivals.emplace_back(GetParam(), with_cache(cache.path()));
  const std::string first = rivals[0].output();
  EXPECT_EQ(rivals[1].output(), first);
  EXPECT_EQ(rivals[2].output(), first);
  ASSERT_TRUE(first.starts_with("passed by NVRTC")) << first;
  const std::vector<fs::path> entries(fs::directory_iterator(cache.path()), {});
  ASSERT_EQ(entries.size(), 1U);

  const auto written = fs::last_write_time(entries[0]);
  EXPECT_EQ(Probe(GetParam(), with_cache(cache.path())).output(), first);
  EXPECT_TRUE(fs::last_write_time(entries[0]) == written) << "a good entry was compiled again";

  const auto middle = static_cast<std::streamoff>(fs::file_size(entries[0]) / 2);
  const std::string damage = "not machine code";
  std::fstream(entries[0]).seekp(middle) << damage;
  EXPECT_EQ(Probe(GetParam(), with_cache(cache.path())).output(), first);
  std::string now(damage.size(), ' ');
  std::ifstream(entries[0]).seekg(middle).read(now.data(), std::ssize(now));
  EXPECT_NE(now, damage);
}

TEST_P(Compiling, ACacheFolderThatCannotBeWrittenOnlyCostsTheCompilation) {
  // A folder below a file cannot be made, even by root.
  const TemporaryFolder folder;
  std::ofstream(folder.path() / "file") << "in the way";
  const std::string said = Probe(GetParam(), with_cache(folder.path() / "file/cache")).output();
  EXPECT_TRUE(said.starts_with("passed by NVRTC")) << said;
}

TEST_P(Processes, WithoutNvrtcThePrecompiledKernelRunsAndThePlanSaysSo) {
  const TemporaryFolder empty;
  const std::string settings = with_cache(empty.path()) + " LOSSRT_NVRTC=/no/such/libnvrtc.so";
  const std::string said = Probe(GetParam(), settings).output();
  EXPECT_TRUE(said.starts_with("passed as built")) << said;
}

}  // namespace
}  // namespace lossrt::test
