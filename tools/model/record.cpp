// Reads and writes fields through the tables that are generated from lossrt.h.
#include "model/record.h"

#include <algorithm>
#include <cmath>

#include "model/words.h"
#include "text.h"

namespace lossrt::tools {
namespace {

using tables::Field;
using tables::Kind;

// Calls `visit` with a zero of the field's type.
auto with_type_of(const Field& field, const auto& visit) {
  if (field.kind == Kind::kDouble) return visit(double{});
  const bool narrow =
      field.kind == Kind::kFlag || field.kind == Kind::kEnum || field.kind == Kind::kInt32;
  return narrow ? visit(int32_t{}) : visit(int64_t{});
}

}  // namespace

bool Record::has(std::string_view name) const {
  return std::ranges::find(fields_, name, &Field::name) != fields_.end();
}

const Field& Record::field(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::name);
  if (found == fields_.end()) throw std::logic_error(formatted("there is no field {}", name));
  return *found;
}

long double Record::number(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::name);
  if (found == fields_.end()) return 0;
  return with_type_of(*found, [&](auto value) -> long double {
    std::memcpy(&value, &bytes_[found->offset], sizeof value);
    return value;
  });
}

void Record::set(std::string_view name, long double value) {
  const Field& found = field(name);
  with_type_of(found, [&](auto stored) {
    stored = static_cast<decltype(stored)>(value);
    std::memcpy(&bytes_[found.offset], &stored, sizeof stored);
  });
}

void Record::set_if_present(std::string_view name, long double value) {
  if (has(name)) set(name, value);
}

void Record::point(std::string_view name, const void* buffer) {
  std::memcpy(&bytes_[field(name).offset], &buffer, sizeof buffer);
}

std::string Record::changes_from(const Record& other) const {
  std::string text;
  for (const Field& each : fields_) {
    const auto value = static_cast<double>(number(each.name));
    const auto theirs = static_cast<double>(other.number(each.name));
    if (value == theirs || (std::isnan(value) && std::isnan(theirs))) continue;
    text += each.kind == Kind::kEnum
                ? formatted(" {}={}", each.name, word_for(each.words, static_cast<int32_t>(value)))
                : formatted(" {}={}", each.name, value);
  }
  return text;
}

}  // namespace lossrt::tools
