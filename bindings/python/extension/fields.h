// Moves values between Python dicts and the ABI's structs, by field name.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace lossrt::python {

enum class Kind { kInt32, kInt64, kUint64, kDouble, kText, kAddress };

struct Field {
  const char* name;
  size_t offset;
  Kind kind;
};

template <class Member>
consteval Kind kind_of() {
  if (std::is_same_v<Member, const char*>) return Kind::kText;
  if (std::is_pointer_v<Member>) return Kind::kAddress;
  if (std::is_same_v<Member, double>) return Kind::kDouble;
  if (std::is_same_v<Member, uint64_t>) return Kind::kUint64;
  return std::is_same_v<Member, int64_t> ? Kind::kInt64 : Kind::kInt32;
}

// Whether the fields are, in order, all that follows `size` in a struct of this many bytes.
consteval bool are_complete(std::span<const Field> fields, size_t bytes) {
  size_t end = sizeof(uint64_t);
  for (const Field& field : fields) {
    if (field.offset != end) return false;
    end += field.kind == Kind::kInt32 ? 4 : 8;
  }
  return end == bytes;
}

// structs.h gives each struct its kInit and kFields.
template <class Struct>
struct Members;

// Throws ValueError if there is none.
const Field& find_field(std::span<const Field> fields, std::string_view name);

// None leaves a field as it is. Text stays owned by the dict.
void write_fields(std::span<const Field> fields, const nanobind::dict& values, void* to);
nanobind::dict read_fields(std::span<const Field> fields, const void* from);

template <class Struct>
Struct from_dict(const nanobind::dict& values = {}) {
  Struct result;
  Members<Struct>::kInit(&result, sizeof result);
  write_fields(Members<Struct>::kFields, values, &result);
  return result;
}

template <class Struct>
nanobind::dict to_dict(const Struct& value) {
  return read_fields(Members<Struct>::kFields, &value);
}

}  // namespace lossrt::python
