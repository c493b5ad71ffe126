// FNV-1a: a hash that is the same in every process and release, unlike std::hash.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace lossrt {

class Hash {
 public:
  Hash& add(std::string_view bytes) {
    for (const char byte : bytes) value_ = (value_ ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
    return *this;
  }

  // `value` has no padding.
  template <class T>
  Hash& add_bytes_of(const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    return add({reinterpret_cast<const char*>(&value), sizeof value});
  }

  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0xCBF29CE484222325;
};

}  // namespace lossrt
