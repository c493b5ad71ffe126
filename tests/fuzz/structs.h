// The structs of the ABI: any of their fields, and the sizes that an older, a newer or a careless
// caller gives them.
#pragma once

#include <lossrt_tables.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "abi/boundary.h"
#include "choices.h"

namespace lossrt::fuzz {

using tables::Field;
using tables::Kind;

template <typename Value>
void set(void* owner, size_t offset, Value value) {
  std::memcpy(static_cast<char*>(owner) + offset, static_cast<const void*>(&value), sizeof value);
}

template <typename Value>
Value get(const void* owner, size_t offset) {
  Value value;
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(owner) + offset, sizeof value);
  return value;
}

// All but the struct's size.
template <typename Struct>
std::vector<Field> fields_of() {
  const auto& listed = tables::Members<Struct>::kFields;
  std::vector<Field> fields(listed.begin(), listed.end());
  if constexpr (requires { &Struct::reserved; }) {
    fields.push_back({"reserved", offsetof(Struct, reserved), Kind::kInt32, {}});
  }
  return fields;
}

// Holds exactly the bytes that its size claims, so that the sanitizer sees any access beyond them.
template <typename Struct>
class Sized {
 public:
  Sized(const Struct& value, Choices& choices) {
    uint64_t size = sizeof value;
    if (choices.rarely())
      size = choices.rarely() ? choices.integer() : size + static_cast<int8_t>(choices.byte());
    // An earlier release's would drop fields that the session counts on. tests/abi gives those.
    if (size >= abi::kFirstSize<Struct>) size = std::max<uint64_t>(size, sizeof value);
    // No size past this is believed, and the struct cannot have that many bytes.
    constexpr uint64_t kLargest = 4096;
    bytes_.resize(size > kLargest ? sizeof value : std::max(size, sizeof size));
    std::memcpy(bytes_.data(), &value, std::min(bytes_.size(), sizeof value));
    std::memcpy(bytes_.data(), &size, sizeof size);
    fits_ = size >= sizeof value && size <= kLargest;
    if (bytes_.size() > sizeof value) tail_ = bytes_.back() = choices.byte();
  }

  [[nodiscard]] Struct* get() { return reinterpret_cast<Struct*>(bytes_.data()); }
  [[nodiscard]] size_t bytes() const { return bytes_.size(); }
  // Whether the library may write it, and whether it may read it.
  [[nodiscard]] bool fits() const { return fits_; }
  [[nodiscard]] bool is_understood() const { return fits_ && tail_ == 0; }

 private:
  std::vector<uint8_t> bytes_;
  bool fits_;
  uint8_t tail_ = 0;
};

}  // namespace lossrt::fuzz
