// The safetensors format: a JSON header that places named tensors in the bytes after it.
#pragma once

#include "files/array.h"

namespace lossrt::tools {

// Whether a file that starts with these bytes, at least 9 of them, could be one.
bool starts_like_safetensors(std::span<const std::byte> file);

// An empty name takes the only tensor. Throws std::runtime_error with the cause.
Array parse_safetensors(std::span<const std::byte> file, const std::string& name);

}  // namespace lossrt::tools
