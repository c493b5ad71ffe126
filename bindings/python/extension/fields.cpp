// Conversion of single fields.
#include "fields.h"

#include <cstring>
#include <string>

namespace lossrt::python {
namespace {

namespace nb = nanobind;

template <class Visitor>
void with_type_of(Kind kind, Visitor visit) {
  switch (kind) {
    case Kind::kInt32: return visit(int32_t{}, "an integer of 32 bits");
    case Kind::kInt64: return visit(int64_t{}, "an integer of 64 bits");
    case Kind::kUint64: return visit(uint64_t{}, "an unsigned integer of 64 bits");
    case Kind::kDouble: return visit(double{}, "a number");
    case Kind::kText: return visit(static_cast<const char*>(nullptr), "a string");
    case Kind::kAddress: return visit(uintptr_t{}, "an address");
  }
}

}  // namespace

const Field& find_field(std::span<const Field> fields, std::string_view name) {
  for (const Field& field : fields) {
    if (name == field.name) return field;
  }
  throw nb::value_error(("there is no field " + std::string(name)).c_str());
}

void write_fields(std::span<const Field> fields, const nb::dict& values, void* to) {
  for (const auto& item : values) {
    const Field& field = find_field(fields, nb::cast<const char*>(item.first));
    if (item.second.is_none()) continue;
    with_type_of(field.kind, [&](auto member, const char* allowed) {
      if (!nb::try_cast(item.second, member)) {
        throw nb::type_error(
            nb::str("{} is {!r}; it must be {}").format(field.name, item.second, allowed).c_str());
      }
      std::memcpy(static_cast<std::byte*>(to) + field.offset, &member, sizeof member);
    });
  }
}

nb::dict read_fields(std::span<const Field> fields, const void* from) {
  nb::dict values;
  for (const Field& field : fields) {
    with_type_of(field.kind, [&](auto member, const char* /*allowed*/) {
      std::memcpy(&member, static_cast<const std::byte*>(from) + field.offset, sizeof member);
      values[field.name] = member;
    });
  }
  return values;
}

}  // namespace lossrt::python
