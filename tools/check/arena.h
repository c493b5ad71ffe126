// Poisoned device memory for one run at a time, which notices every byte that should not change.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "model/case.h"

namespace lossrt::tools {

enum class Allocation : uint8_t {
  kGuarded,  // tensors share one reused buffer, with guard bytes between them
  kExact     // each ends where its own buffer ends, so that a sanitizer sees reads past it too
};

enum class Poison : uint8_t {
  kNan = 0xff,  // spoils any result that reads it
  kHuge = 0x7b  // finite, so that an output left unwritten cannot pass for an expected NaN
};

struct Tensor {
  const char* name = nullptr;
  View view;
  size_t element_bytes = 0;
  size_t chunk = 0;
  size_t offset = 0;
  std::byte* address = nullptr;  // null if the tensor is empty
};

// Use: clear, place and write each tensor, upload, run, download, read each output, and then
// require_rest_untouched.
class Arena {
 public:
  explicit Arena(const Device& device) : device_(device) {}

  // With guards, the same calls after this one give the same addresses as last time, once the
  // arena has grown to fit them.
  void clear(Allocation allocation);
  Tensor place(const char* name, const View& view, size_t element_bytes, int64_t misalignment,
               Poison poison);
  void write(const Tensor& tensor, std::span<const std::byte> dense);
  void upload();

  void download();
  // Also marks the elements as allowed to change.
  std::vector<std::byte> read(const Tensor& tensor);
  // Throws, naming the nearest tensor, if a byte that was not read has changed.
  void require_rest_untouched() const;

 private:
  struct Chunk {
    Buffer buffer;
    std::vector<std::byte> before{};
    std::vector<std::byte> after{};
  };

  const Device& device_;
  Allocation allocation_ = Allocation::kGuarded;
  std::vector<Chunk> chunks_;
  std::vector<Tensor> tensors_;
};

}  // namespace lossrt::tools
