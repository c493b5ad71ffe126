// NumPy's .npy format, versions 1 to 3, for arrays of plain numbers.
#pragma once

#include "files/array.h"

namespace lossrt::tools {

// Whether a file that starts with these bytes could be one.
bool starts_like_npy(std::span<const std::byte> file);

// Throws std::runtime_error with the cause. Allocates no more than the file's size.
Array parse_npy(std::span<const std::byte> file);

// What precedes array.data in its file.
std::string npy_header(const Array& array);

}  // namespace lossrt::tools
