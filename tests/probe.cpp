// Runs one fixed case in a fresh process, for what depends on the environment or on the process.
#include "probe.h"

#include <unistd.h>

#include <iostream>

#include "fixture.h"

namespace lossrt::test {

int probe_main(const char* device_name) {
  try {
    const Device device(device_name);
    CrossEntropyCase test = ordinary_cross_entropy({1, 9, 3001}, LOSSRT_DTYPE_BF16);
    test.desc().label_smoothing = 0.1;
    test.desc().softcap = 30;
    test.preference.allow_compile = setting("LOSSRT_TEST_COMPILE", 0) == 1;
    const Plan plan = plan_for(device, test);
    Outputs outputs = Runner(device).check(test, plan);

    outputs.at("gradient").push_back(outputs.at("loss").at(0));
    const std::string_view bits(reinterpret_cast<const char*>(outputs.at("gradient").data()),
                                outputs.at("gradient").size() * sizeof(double));
    const lossrt_plan_info info = info_of(plan);
    std::cout << "passed " << (info.origin == LOSSRT_ORIGIN_COMPILED ? "by NVRTC " : "as built ")
              << info.sku << " " << info.fingerprint << " " << std::hash<std::string_view>()(bits);
  } catch (const std::exception& error) {
    std::cout << error.what();
  }
  return 0;
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "lossrt-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Probe::Probe(const std::string& device_name, const std::string& settings)
    // NOLINTNEXTLINE(bugprone-command-processor): the tests make every word
    : pipe_(popen(
          formatted("{} /proc/{}/exe --probe {} 2>&1", settings, getpid(), device_name).c_str(),
          "r")) {
  if (pipe_ == nullptr) fail("cannot start a process");
}

std::string Probe::output() {
  std::string text;
  for (int byte = 0; (byte = std::fgetc(pipe_)) != EOF;) text += static_cast<char>(byte);
  EXPECT_EQ(pclose(pipe_), 0) << text;
  return text;
}

testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

}  // namespace lossrt::test
