// Reads arrays from files and pipes, in whichever format each has.
#pragma once

#include <map>
#include <memory>
#include <utility>

#include "files/array.h"

namespace lossrt::tools {

// `name` picks a tensor of a safetensors file. Throws std::runtime_error with the cause.
Array parse_array(std::span<const std::byte> file, const std::string& name);

class InputFiles {
 public:
  // `source` is a path, "-" for standard input, or either followed by ":name". It begins any
  // message.
  Array read(const std::string& source);

  // Those that are regular files, without any ":name".
  [[nodiscard]] const std::vector<std::string>& paths() const { return paths_; }

 private:
  Array read_from(const std::string& path, const std::string& name);

  std::vector<std::string> paths_;
  // By device and inode. A pipe can be read only once, yet may hold several tensors.
  std::map<std::pair<uint64_t, uint64_t>, std::vector<std::byte>> pipes_;
};

}  // namespace lossrt::tools
