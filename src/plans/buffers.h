// The layout of a run's tensors, and the checks on its pointers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/in_place.h"

namespace lossrt::plans {

// [batches, lines, width]: lines of `width` contiguous elements. Strides count elements.
struct Layout {
  int64_t batches = 1;
  int64_t lines = 1;
  int64_t width = 1;
  int64_t batch_stride = 0;
  int64_t line_stride = 0;
  int element_bytes = 1;
  int64_t bytes = 0;  // from the first element to past the last

  struct Names {
    const char* tensor;
    const char* batch_stride;
    const char* line_stride;
  };

  // Replaces strides of 0 by the dense ones, checks the others, and computes `bytes`.
  Layout resolved(const Names& names) const;

  // The same with each line's padding as part of it.
  Layout with_padding(const Names& names) const;
  kernels::Region padding(void* data) const;

  // For outputs: no two elements may share an address.
  void check_distinct(const Names& names) const;

  bool same_addresses(const Layout& other) const {
    return (batches <= 1 || batch_stride == other.batch_stride) &&
           (lines <= 1 || line_stride == other.line_stride);
  }
};

// A run's stride: its own, else the descriptor's.
inline int64_t run_stride(int64_t given, int64_t planned) { return given != 0 ? given : planned; }

// Collects a run's buffers, checking each as it comes, and then all against each other.
class Buffers {
 public:
  enum Need : uint8_t { kRequired, kOptional };
  enum Direction : uint8_t { kRead, kWritten };

  void add(const char* field, const void* data, int64_t bytes, int alignment, Need need,
           Direction direction);

  // The plan has no use for this buffer, because of `reason`.
  static void refuse(const char* field, const void* data, const char* reason);

  // An input, and its gradient if the pass has one, which may take its place.
  void add_input_and_gradient(const char* field, const void* input, const Layout& input_layout,
                              const void* gradient, const Layout* gradient_layout);

  void check_overlaps() const;

 private:
  struct Range {
    const char* field;
    uintptr_t begin;
    uintptr_t end;
    Direction direction;
  };

  std::array<Range, 32> ranges_{};
  size_t count_ = 0;
};

}  // namespace lossrt::plans
