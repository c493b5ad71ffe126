// The buffers of a fuzzed run, and which of them it changed.
#pragma once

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
  Memory(bool on_host, Choices& choices);

  // A buffer that no earlier call gave.
  void* fresh();
  // Also null, shared, overlapping or misaligned; on a null GPU, any address.
  void* any(Choices& choices);

  // Whether the bytes of the buffer that holds `pointer` are as they began.
  [[nodiscard]] bool is_unchanged(const void* pointer) const;
  [[nodiscard]] bool is_unchanged() const;
  [[nodiscard]] bool share_a_buffer(const void* first, const void* second) const;

 private:
  [[nodiscard]] uintptr_t address_of(size_t buffer) const;
  [[nodiscard]] size_t buffer_of(const void* pointer) const;

  bool on_host_;
  uint64_t word_;  // what every buffer holds, over and over
  size_t given_ = 0;
};

}  // namespace lossrt::fuzz
