// Any struct of the ABI, with its fields reached by name.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

#include "device/handles.h"

namespace lossrt::tools {

class Record {
 public:
  template <typename Struct>
  static Record of(const Struct& value = initialised(tables::Members<Struct>::kInit)) {
    static_assert(sizeof value <= sizeof bytes_);
    Record record;
    record.fields_ = tables::Members<Struct>::kFields;
    std::memcpy(record.bytes_, &value, sizeof value);
    return record;
  }

  template <typename Struct>
  bool holds() const {
    return fields_.data() == tables::Members<Struct>::kFields.data();
  }
  template <typename Struct>
  const Struct& as() const {
    if (!holds<Struct>()) throw std::logic_error("the record holds another struct");
    return *static_cast<const Struct*>(data());
  }
  template <typename Struct>
  Struct& as() {
    return const_cast<Struct&>(static_cast<const Record&>(*this).as<Struct>());
  }
  const void* data() const { return bytes_; }

  std::span<const tables::Field> fields() const { return fields_; }
  bool has(std::string_view name) const;
  // Throws if there is none.
  const tables::Field& field(std::string_view name) const;

  // A field that the struct lacks reads as 0. A long double holds every field's values exactly.
  long double number(std::string_view name) const;
  int64_t integer(std::string_view name) const { return static_cast<int64_t>(number(name)); }
  void set(std::string_view name, long double value);
  void set_if_present(std::string_view name, long double value);
  void point(std::string_view name, const void* buffer);

  // Each number that differs, as " name=value".
  std::string changes_from(const Record& other) const;

 private:
  std::span<const tables::Field> fields_;
  alignas(8) std::byte bytes_[512] = {};
};

}  // namespace lossrt::tools
