// A block's dynamic shared memory, of which AddressSanitizer lets only the launch's size be used.
#pragma once

#include <sanitizer/asan_interface.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace lossrt::simulator {

// Repeated, this is a NaN in every floating-point type.
constexpr unsigned char kUnwrittenByte = 0xff;

class SharedMemory {
 public:
  SharedMemory() { __asan_poison_memory_region(arena_, sizeof arena_); }
  ~SharedMemory() { __asan_unpoison_memory_region(arena_, sizeof arena_); }
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;

  void open(int bytes) {
    bytes_ = bytes;
    __asan_unpoison_memory_region(data(), bytes_);
    std::memset(data(), kUnwrittenByte, bytes_);
  }

  void close() { __asan_poison_memory_region(data(), (bytes_ + 7) / 8 * 8); }

  unsigned char* data() { return arena_ + kStart; }
  std::ptrdiff_t size() const { return bytes_; }

  std::ptrdiff_t offset_of(const void* address) const {
    return static_cast<std::ptrdiff_t>(reinterpret_cast<std::uintptr_t>(address) -
                                       reinterpret_cast<std::uintptr_t>(arena_ + kStart));
  }
  bool holds(const void* address, std::ptrdiff_t bytes) const {
    return offset_of(address) >= 0 && offset_of(address) <= bytes_ - bytes;
  }
  bool is_near(const void* address) const {
    return offset_of(address) >= -kStart && offset_of(address) < kArenaBytes - kStart;
  }

 private:
  // Wide margins catch an index that would jump over a heap block's red zone. The start has the
  // promised alignment of 128 bytes and no more, and the same in every block.
  static constexpr std::ptrdiff_t kStart = (64 << 10) + 128;
  static constexpr std::ptrdiff_t kArenaBytes = 512 << 10;

  alignas(1024) unsigned char arena_[kArenaBytes];
  std::ptrdiff_t bytes_ = 0;
};

}  // namespace lossrt::simulator
