// From a run's checked layouts to the tensors that walks read.
#pragma once

#include <array>

#include "kernels/walks/problem.h"
#include "plans/buffers.h"

namespace lossrt::plans::walks {

inline kernels::walks::Tensor tensor_of(const void* data, const Layout& layout,
                                        bool rows_are_lines = true) {
  // Kernels write only through the gradient's.
  auto* const begin = static_cast<kernels::u8*>(const_cast<void*>(data));
  const int64_t line_stride = layout.width != 0 ? layout.line_stride : 0;
  return {begin, begin == nullptr ? nullptr : begin + layout.bytes,
          layout.width != 0 ? layout.batch_stride : 0, rows_are_lines ? line_stride : 1,
          rows_are_lines ? 1 : line_stride};
}

// Batches that continue one another become just more rows, which the narrow walk copies at a
// stretch. No rows at all become no batches. The tensors must be set.
inline void set_extents(kernels::walks::Problem& problem, int64_t batches, int64_t rows,
                        int64_t classes) {
  problem.batches = rows == 0 ? 0 : batches;
  problem.rows = rows;
  problem.classes = static_cast<int32_t>(classes);
  for (const auto* tensor : std::array{&problem.logits, &problem.targets, &problem.gradient}) {
    if (problem.batches == 0 || tensor->batch_stride != rows * tensor->row_stride) return;
  }
  problem.rows *= batches;
  problem.batches = 1;
}

}  // namespace lossrt::plans::walks
