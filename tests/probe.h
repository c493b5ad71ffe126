// Runs one fixed case in a fresh process, for what depends on the environment or on the process.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

namespace lossrt::test {

// The child's side, after `--probe`. It allows compilation if LOSSRT_TEST_COMPILE is 1, checks its
// results, and prints "passed" with the plan's origin, SKU and fingerprint and a hash of the
// results; or else the error.
int probe_main(const char* device_name);

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

class Probe {
 public:
  // Starts this program again, with a shell's NAME=value settings on top of the environment.
  Probe(const std::string& device_name, const std::string& settings);

  // Waits, and returns what the child wrote to stdout and stderr. Call it once.
  std::string output();

 private:
  std::FILE* pipe_;
};

testing::AssertionResult mentions(const std::string& text, const std::string& part);

}  // namespace lossrt::test
