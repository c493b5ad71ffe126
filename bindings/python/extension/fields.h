// The ABI's structs as values whose fields go by name.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "lossrt_tables.h"

namespace lossrt::python {

namespace nb = nanobind;
using tables::Field;

// Valid while the string lives.
std::string_view text_of(nb::handle string);

class Struct {
 public:
  // With the ABI's defaults.
  template <class Type>
  static Struct of() {
    static_assert(sizeof(Type) <= sizeof bytes_);
    static const Index index = index_of(tables::Members<Type>::kFields);
    Struct result(index, sizeof(Type));
    tables::Members<Type>::kInit(result.as<Type>(), sizeof(Type));
    return result;
  }

  template <class Type = void>
  Type* as() {
    return reinterpret_cast<Type*>(bytes_.data());
  }
  std::string_view bytes() const { return {bytes_.data(), size_}; }

  // Null if there is none.
  const Field* find(std::string_view name) const;

  // An enum takes its word, and a buffer its address. None changes nothing. Text is not copied.
  void set(const Field& field, nb::handle value);
  // Does nothing for a field that the struct lacks.
  void set_integer(const Field* field, int64_t value);
  Struct with(const nb::dict& values) const;

  nb::dict to_dict() const;

 private:
  using Index = std::unordered_map<std::string_view, const Field*>;

  Struct(const Index& index, size_t size) : index_(&index), size_(size) {}
  static Index index_of(std::span<const Field> fields);

  const Index* index_;
  size_t size_;
  alignas(uint64_t) std::array<char, 384> bytes_{};
};

}  // namespace lossrt::python
