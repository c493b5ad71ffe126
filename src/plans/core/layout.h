// How a tensor lies in memory, and the checks on its strides.
#pragma once

#include <cstdint>

#include "kernels/elementwise/in_place.h"
#include "plans/core/fields.h"

namespace lossrt::plans {

// [batches, lines, width]: lines of `width` contiguous elements. Strides count elements.
struct Layout {
  int32_t type = LOSSRT_ELEMENT_BYTES;  // lossrt_element_type
  int64_t batches = 1;
  int64_t lines = 1;
  int64_t width = 1;
  int64_t batch_stride = 0;
  int64_t line_stride = 0;
  int64_t bytes = 0;  // from the first element to past the last that a run may touch

  // The fields to blame in a message.
  struct Names {
    const char* tensor;
    const char* batch_stride;
    const char* line_stride;
  };

  // `count` elements in each batch. The descriptor's checks have bounded its size.
  static Layout dense(int32_t type, int64_t count, int64_t batches = 1) {
    return {type, batches, 1, count, count, count, batches * count * element_bytes(type)};
  }

  // Replaces strides of 0 by the dense ones, checks the others, and computes `bytes`.
  Layout resolved(const Names& names) const;
  // The same for an output, in which no two elements may share an address. With `zeroes_padding`,
  // each line's padding counts as a part of it.
  Layout resolved_for_writing(const Names& names, bool zeroes_padding) const;

  kernels::Region padding(void* data) const;

  bool same_addresses(const Layout& other) const {
    return (batches <= 1 || batch_stride == other.batch_stride) &&
           (lines <= 1 || line_stride == other.line_stride);
  }
};

// A run's stride: its own, else the descriptor's.
#define LOSSRT_STRIDE(field) (args.field != 0 ? args.field : desc.field)

}  // namespace lossrt::plans
