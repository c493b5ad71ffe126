// The buffers of a fuzzed run, and which of them it changed.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "choices.h"

namespace lossrt::fuzz {

// The host runs a call only if none of its extents and strides is larger.
constexpr int64_t kMostOnHost = 16;
// Holds any operand of such a call.
constexpr size_t kBufferBytes = kMostOnHost * kMostOnHost * kMostOnHost * sizeof(double);
constexpr size_t kBuffers = 32;

class Memory {
 public:
  // On a null GPU the buffers are only addresses, far enough apart for any likely extents.
  Memory(bool on_host, Choices& choices) : on_host_(on_host), word_(choices.integer()) {}

  // A buffer that no earlier call gave.
  void* fresh() {
    if (given_ == kBuffers) return nullptr;
    if (on_host_) fill(host_buffers.at(given_).data());
    return reinterpret_cast<void*>(address_of(given_++));
  }

  // Also null, shared, overlapping or misaligned; on a null GPU, any address.
  void* any(Choices& choices) {
    const size_t form = choices.below(8);
    if (form < 4 || given_ == 0) return fresh();
    if (form == 4) return nullptr;
    if (form == 5 && !on_host_) return reinterpret_cast<void*>(choices.integer());
    const uintptr_t start = address_of(choices.below(given_));
    return reinterpret_cast<void*>(form == 6 ? start : start + choices.below(kSlackBytes));
  }

  [[nodiscard]] size_t buffer_of(const void* pointer) const {
    return (reinterpret_cast<uintptr_t>(pointer) - address_of(0)) / (address_of(1) - address_of(0));
  }

  // Whether the bytes of the buffer that holds `pointer` are as they began.
  [[nodiscard]] bool is_unchanged(const void* pointer) const {
    return !on_host_ || pointer == nullptr || is_filled(host_buffers.at(buffer_of(pointer)).data());
  }
  [[nodiscard]] bool is_unchanged() const {
    return !on_host_ || std::ranges::all_of(std::span(host_buffers).first(given_),
                                            [&](auto& words) { return is_filled(words.data()); });
  }

 private:
  static constexpr size_t kSlackBytes = 256;  // a pointer may start this far into its buffer
  static constexpr size_t kWords = (kBufferBytes + kSlackBytes) / sizeof(uint64_t);
  alignas(256) static inline std::array<std::array<uint64_t, kWords>, kBuffers> host_buffers;

  [[nodiscard]] uintptr_t address_of(size_t buffer) const {
    return on_host_ ? reinterpret_cast<uintptr_t>(&host_buffers.at(buffer)) : (buffer + 1) << 56;
  }

  // These two are left uninstrumented for speed.
  [[clang::no_sanitize("address", "undefined", "coverage")]] void fill(uint64_t* words) const {
    for (size_t i = 0; i < kWords; ++i) words[i] = word_;
  }
  [[clang::no_sanitize("address", "undefined", "coverage")]] bool is_filled(
      const uint64_t* words) const {
    uint64_t difference = 0;
    for (size_t i = 0; i < kWords; ++i) difference |= words[i] ^ word_;
    return difference == 0;
  }

  bool on_host_;
  uint64_t word_;  // what every buffer holds, over and over
  size_t given_ = 0;
};

}  // namespace lossrt::fuzz
