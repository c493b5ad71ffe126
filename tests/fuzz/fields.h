// Reads and writes any field of an ABI struct.
#pragma once

#include <lossrt_tables.h>

#include <cstring>
#include <vector>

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

}  // namespace lossrt::fuzz
