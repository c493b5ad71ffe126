// The kinds and offsets of an ABI struct's fields, found by the compiler, so that none is missed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "require.h"

namespace lossrt::fuzz {

struct Field {
  enum Kind : uint8_t { kEnum, kInteger, kBytes, kReal, kName, kInput, kOutput } kind;
  size_t offset;

  template <typename Value>
  void set(void* owner, Value value) const {
    std::memcpy(static_cast<char*>(owner) + offset, static_cast<const void*>(&value), sizeof value);
  }
  template <typename Value>
  [[nodiscard]] Value get(const void* owner) const {
    Value value;
    std::memcpy(static_cast<void*>(&value), static_cast<const char*>(owner) + offset, sizeof value);
    return value;
  }
};

template <typename Type>
constexpr Field::Kind kind_of() {
  if (std::is_same_v<Type, int32_t>) return Field::kEnum;
  if (std::is_same_v<Type, int64_t>) return Field::kInteger;
  if (std::is_same_v<Type, uint64_t>) return Field::kBytes;
  if (std::is_same_v<Type, double>) return Field::kReal;
  if (std::is_same_v<Type, const char*>) return Field::kName;
  return std::is_const_v<std::remove_pointer_t<Type>> ? Field::kInput : Field::kOutput;
}

// Initialises any field, and records what it was.
struct Probe {
  std::vector<Field>& fields;
  size_t& offset;

  template <typename Type>
  operator Type() const {  // NOLINT(google-explicit-constructor)
    fields.push_back({kind_of<Type>(), offset});
    offset += sizeof(Type);
    return {};
  }
};

template <typename Struct>
void probe_every_field(const Probe& probe, const auto&... earlier) {
  if constexpr (requires { Struct{earlier..., probe}; }) {
    probe_every_field<Struct>(probe, earlier..., probe);
  } else {
    static_cast<void>(Struct{earlier...});
  }
}

// All but the first, which is the struct's size.
template <typename Struct>
const std::vector<Field>& fields_of() {
  static const std::vector<Field> all = [] {
    std::vector<Field> fields;
    size_t offset = 0;
    probe_every_field<Struct>({fields, offset});
    require(offset == sizeof(Struct), "a struct has no implicit padding");
    fields.erase(fields.begin());
    return fields;
  }();
  return all;
}

}  // namespace lossrt::fuzz
