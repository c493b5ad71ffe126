// Runs one fixed case in a fresh process, for what depends on the environment or on the process.
#include "probe.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <iterator>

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

Probe::Probe(std::string device_name, std::vector<std::string> settings) {
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::string flag(kProbeFlag);
  char* const arguments[] = {program.data(), flag.data(), device_name.data(), nullptr};
  // getenv takes the first of two settings with one name.
  std::vector<char*> environment;
  environment.reserve(settings.size());
  for (std::string& each : settings) environment.push_back(each.data());
  for (char** each = environ; *each != nullptr; ++each) environment.push_back(*each);
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (folder_.path() / "output").c_str(),
                                   O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const int error =
      posix_spawn(&child_, program.c_str(), &actions, nullptr, arguments, environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), program);
}

std::string Probe::output() {
  int status = -1;
  waitpid(child_, &status, 0);
  std::ifstream file(folder_.path() / "output");
  std::string text(std::istreambuf_iterator<char>(file), {});
  EXPECT_EQ(status, 0) << text;
  return text;
}

testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

}  // namespace lossrt::test
