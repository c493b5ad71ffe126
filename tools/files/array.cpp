// Checks an array's size against its shape, and brings its elements into C order.
#include "files/array.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "text.h"

namespace lossrt::tools {
namespace {

// An empty array's other extents must multiply safely too, since callers take their products.
uint64_t data_bytes(const Array& array) {
  if (array.shape.size() > kMaxAxes) fail("its shape has over {} axes", kMaxAxes);
  auto bytes = static_cast<int64_t>(array.element_bytes);
  for (const int64_t extent : array.shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      fail("its shape {} is too large", shape_text(array.shape));
    }
  }
  return std::ranges::count(array.shape, 0) > 0 ? 0 : bytes;
}

// Fills the array from a source that has these strides, in bytes, along the array's axes.
void gather(std::span<const std::byte> source, const Extents& strides, Array& array) {
  const Extents& shape = array.shape;
  Extents index(shape.size());
  int64_t offset = 0;
  for (size_t at = 0; at < array.data.size(); at += array.element_bytes) {
    std::memcpy(&array.data[at], &source[offset], array.element_bytes);
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

}  // namespace

void Array::take_data(std::span<const std::byte> stored, bool fortran_order) {
  const uint64_t bytes = data_bytes(*this);
  if (bytes != stored.size()) {
    fail("it is {}: shape {} takes {} bytes of data, and it has {}",
         bytes > stored.size() ? "truncated" : "too long", shape_text(shape), bytes, stored.size());
  }
  if (bytes > max_array_bytes()) {
    fail("it is too large: {} bytes, over half of this machine's memory", bytes);
  }
  if (!fortran_order) return data.assign(stored.begin(), stored.end());
  Extents strides(shape.size(), static_cast<int64_t>(element_bytes));
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  data.resize(bytes);
  gather(stored, strides, *this);
}

uint64_t max_array_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2; }

Array move_axis(Array array, size_t from, size_t to) {
  if (from == to) return array;
  Extents strides(array.shape.size(), static_cast<int64_t>(array.element_bytes));
  for (size_t axis = strides.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * array.shape[axis];
  }
  for (Extents* values : {&array.shape, &strides}) {
    const int64_t moved = values->at(from);
    values->erase(values->begin() + from);
    values->insert(values->begin() + to, moved);
  }
  gather(std::vector(array.data), strides, array);
  return array;
}

std::string shape_text(const Extents& shape) {
  std::string text;
  for (const int64_t extent : shape) text += formatted("{}{}", text.empty() ? "" : ", ", extent);
  return formatted("({}{})", text, shape.size() == 1 ? "," : "");
}

std::string printable(std::string_view text) {
  std::string shown(text.substr(0, 80));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

}  // namespace lossrt::tools
