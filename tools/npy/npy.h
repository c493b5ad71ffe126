// NumPy's .npy format, versions 1 to 3, for arrays of plain numbers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace lossrt::tools {

using Shape = std::vector<int64_t>;

// In C order and the machine's byte order, however it was stored. Booleans are unsigned bytes.
struct Array {
  enum class Kind : char { kFloat = 'f', kSigned = 'i', kUnsigned = 'u' };

  Kind kind = Kind::kFloat;
  size_t element_bytes = 4;
  Shape shape;
  std::vector<std::byte> data;

  [[nodiscard]] size_t size() const { return data.size() / element_bytes; }
};

// Throws std::runtime_error with the cause. Allocates no more than the file's size.
Array parse_npy(std::span<const std::byte> file);

// As parse_npy, with the path in any message.
Array read_npy(const std::string& path);

// What precedes array.data in its file.
std::string npy_header(const Array& array);

// As Python prints it: "(3,)".
std::string shape_text(const Shape& shape);

}  // namespace lossrt::tools
