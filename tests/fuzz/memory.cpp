// Hands out addresses, and on the host fills and compares the bytes behind them.
#include "memory.h"

#include <array>

namespace lossrt::fuzz {
namespace {

// A pointer may start up to this far into its buffer.
constexpr size_t kSlackBytes = 256;
constexpr size_t kWords = (kBufferBytes + kSlackBytes) / sizeof(uint64_t);
constexpr int kNullGpuBufferBits = 56;

alignas(256) std::array<std::array<uint64_t, kWords>, kBuffers> host_buffers;

// Left uninstrumented for speed.
[[clang::no_sanitize("address", "undefined", "coverage")]] void fill(uint64_t* words,
                                                                     uint64_t word) {
  for (size_t i = 0; i < kWords; ++i) words[i] = word;
}

[[clang::no_sanitize("address", "undefined", "coverage")]] bool holds_only(const uint64_t* words,
                                                                           uint64_t word) {
  uint64_t difference = 0;
  for (size_t i = 0; i < kWords; ++i) difference |= words[i] ^ word;
  return difference == 0;
}

void* pointer_to(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Memory::Memory(bool on_host, Choices& choices) : on_host_(on_host), word_(choices.integer()) {}

void* Memory::fresh() {
  if (given_ == kBuffers) return nullptr;
  if (on_host_) fill(host_buffers.at(given_).data(), word_);
  return pointer_to(address_of(given_++));
}

void* Memory::any(Choices& choices) {
  const size_t form = choices.below(8);
  if (form < 4 || given_ == 0) return fresh();
  if (form == 4) return nullptr;
  if (form == 5 && !on_host_) return pointer_to(choices.integer());
  const uintptr_t start = address_of(choices.below(given_));
  return pointer_to(form == 6 ? start : start + choices.below(kSlackBytes));
}

bool Memory::is_unchanged(const void* pointer) const {
  return !on_host_ || pointer == nullptr ||
         holds_only(host_buffers.at(buffer_of(pointer)).data(), word_);
}

bool Memory::is_unchanged() const {
  for (size_t buffer = 0; buffer < given_; ++buffer) {
    if (!is_unchanged(pointer_to(address_of(buffer)))) return false;
  }
  return true;
}

bool Memory::share_a_buffer(const void* first, const void* second) const {
  return buffer_of(first) == buffer_of(second);
}

uintptr_t Memory::address_of(size_t buffer) const {
  return on_host_ ? reinterpret_cast<uintptr_t>(&host_buffers.at(buffer))
                  : (buffer + 1) << kNullGpuBufferBits;
}

size_t Memory::buffer_of(const void* pointer) const {
  return (reinterpret_cast<uintptr_t>(pointer) - address_of(0)) / (address_of(1) - address_of(0));
}

}  // namespace lossrt::fuzz
