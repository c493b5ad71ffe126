// Converts fields from and to Python's values.
#include "fields.h"

#include <algorithm>
#include <cstring>

namespace lossrt::python {
namespace {

using tables::Kind;
using tables::Word;

template <class Visitor>
void with_type_of(Kind kind, Visitor visit) {
  switch (kind) {
    case Kind::kFlag:
    case Kind::kEnum:
    case Kind::kInt32: return visit(int32_t{}, "an integer of 32 bits");
    case Kind::kInt64: return visit(int64_t{}, "an integer of 64 bits");
    case Kind::kUint64: return visit(uint64_t{}, "an unsigned integer of 64 bits");
    case Kind::kDouble: return visit(double{}, "a number");
    case Kind::kText: return visit(static_cast<const char*>(nullptr), "a string");
    case Kind::kInput:
    case Kind::kOutput: return visit(uintptr_t{}, "an address");
  }
}

int32_t value_of_word(const Field& field, nb::handle word) {
  if (nb::isinstance<nb::str>(word)) {
    const auto found = std::ranges::find(field.words, text_of(word), &Word::name);
    if (found != field.words.end()) return found->value;
  }
  nb::list words;
  for (const Word& each : field.words) words.append(each.name);
  throw nb::value_error(
      nb::str("{} is {!r}; it must be one of {}").format(field.name, word, words).c_str());
}

}  // namespace

std::string_view text_of(nb::handle string) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(string.ptr(), &size);
  if (text == nullptr) throw nb::python_error();
  return {text, static_cast<size_t>(size)};
}

Struct::Index Struct::index_of(std::span<const Field> fields) {
  Index index;
  for (const Field& field : fields) index[field.name] = &field;
  return index;
}

const Field* Struct::find(std::string_view name) const {
  const auto found = index_->find(name);
  return found == index_->end() ? nullptr : found->second;
}

void Struct::set(const Field& field, nb::handle value) {
  if (value.is_none()) return;
  if (field.kind == Kind::kEnum) return set_integer(&field, value_of_word(field, value));
  if (field.kind == Kind::kFlag) return set_integer(&field, static_cast<bool>(nb::bool_(value)));
  with_type_of(field.kind, [&](auto member, const char* allowed) {
    if (!nb::try_cast(value, member)) {
      throw nb::type_error(
          nb::str("{} is {!r}; it must be {}").format(field.name, value, allowed).c_str());
    }
    std::memcpy(&bytes_[field.offset], &member, sizeof member);
  });
}

void Struct::set_integer(const Field* field, int64_t value) {
  if (field == nullptr) return;
  with_type_of(field->kind, [&](auto member, const char* /*allowed*/) {
    if constexpr (std::is_integral_v<decltype(member)>) member = value;
    std::memcpy(&bytes_[field->offset], &member, sizeof member);
  });
}

Struct Struct::with(const nb::dict& values) const {
  Struct result = *this;
  for (const auto& [name, value] : values) {
    const Field* field = find(text_of(name));
    if (field == nullptr) throw nb::type_error(nb::str("there is no {}").format(name).c_str());
    result.set(*field, value);
  }
  return result;
}

nb::dict Struct::to_dict() const {
  nb::dict values;
  for (const auto& entry : *index_) {
    const Field& field = *entry.second;
    with_type_of(field.kind, [&](auto member, const char* /*allowed*/) {
      std::memcpy(&member, &bytes_[field.offset], sizeof member);
      values[field.name] = member;
      if constexpr (std::is_same_v<decltype(member), int32_t>) {
        const auto word = std::ranges::find(field.words, member, &Word::value);
        if (word != field.words.end()) values[field.name] = word->name;
        if (field.kind == Kind::kFlag) values[field.name] = member != 0;
      }
    });
  }
  return values;
}

}  // namespace lossrt::python
