// Saves several .npy files so that a failure leaves every destination as it was.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "files/array.h"

namespace lossrt::tools {

class OutputFiles {
 public:
  // No output may replace one of `inputs`.
  explicit OutputFiles(const std::vector<std::string>& inputs);
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  // Writes the whole file beside its destination.
  void stage(const std::string& path, const Array& array);
  // Renames the staged files into place.
  void commit();

 private:
  struct Staged {
    std::filesystem::path temporary;
    std::filesystem::path destination;
  };
  std::vector<std::filesystem::path> taken_;
  std::vector<Staged> staged_;
};

}  // namespace lossrt::tools
