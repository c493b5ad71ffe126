// An array of plain numbers, as a file of any format holds it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lossrt::tools {

using Extents = std::vector<int64_t>;

inline constexpr size_t kMaxAxes = 64;

// In C order and the machine's byte order, however it was stored. Booleans are unsigned bytes.
struct Array {
  // NumPy's letters. It knows bfloat16 only as raw bytes.
  enum class Kind : char { kFloat = 'f', kBfloat = 'V', kSigned = 'i', kUnsigned = 'u' };

  Kind kind = Kind::kFloat;
  size_t element_bytes = 4;
  Extents shape;
  std::vector<std::byte> data;

  [[nodiscard]] size_t size() const { return data.size() / element_bytes; }
  [[nodiscard]] bool holds_integers() const {
    return kind == Kind::kSigned || kind == Kind::kUnsigned;
  }

  // Copies the data that the type and the shape call for. Throws std::runtime_error if `stored` has
  // another size, or is too large.
  void take_data(std::span<const std::byte> stored, bool fortran_order = false);
};

// Half of the machine's memory, since an array is held twice while it is converted.
uint64_t max_array_bytes();

// As numpy.moveaxis.
Array move_axis(Array array, size_t from, size_t to);

// As Python prints it: "(3,)".
std::string shape_text(const Extents& shape);

// The start of some text from a file, fit for a message of one line.
std::string printable(std::string_view text);

}  // namespace lossrt::tools
