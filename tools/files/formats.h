// The formats of array files: NumPy's .npy, versions 1 to 3, and safetensors.
#pragma once

#include "files/array.h"

namespace lossrt::tools {

// Whether a file that starts with these bytes could be one.
bool starts_like_npy(std::span<const std::byte> file);

// Throws std::runtime_error with the cause. Allocates no more than the file's size.
Array parse_npy(std::span<const std::byte> file);

// What precedes array.data in its file.
std::string npy_header(const Array& array);

// Whether a file that starts with these bytes, at least 9 of them, could be one.
bool starts_like_safetensors(std::span<const std::byte> file);

// An empty name takes the only tensor. Throws std::runtime_error with the cause.
Array parse_safetensors(std::span<const std::byte> file, const std::string& name);

}  // namespace lossrt::tools
