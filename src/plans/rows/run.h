// One run of a loss over rows, for either back end, and its making from checked operands.
#pragma once

#include <array>

#include "kernels/rows/record.h"
#include "plans/core/operands.h"

namespace lossrt::plans::rows {

template <class Params>
struct Run {
  Params params;
  kernels::ScalarOutput output;  // if the loss is a scalar
  kernels::Region padding;       // empty unless it is to be zeroed
  // Of a shard, whose first step only leaves its records.
  bool leaves_records;
  kernels::rows::Exchange exchange;

  // A shard's two steps. Each shard has room for the records of `planned_rows`.
  void leave_records(int64_t first_class, void* own, bool accumulate) {
    leaves_records = true;
    exchange = {nullptr, 0, 0, 0, static_cast<int32_t>(first_class), own, accumulate};
  }
  void take_records(int64_t first_class, const void* all, int64_t shards, int64_t planned_rows) {
    exchange = {all,
                1,
                planned_rows,
                static_cast<int32_t>(shards),
                static_cast<int32_t>(first_class),
                nullptr,
                false};
  }
};

inline kernels::rows::Tensor tensor_of(const void* data, const Layout& layout,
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
inline void set_extents(kernels::rows::Problem& problem, int64_t batches, int64_t rows,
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

}  // namespace lossrt::plans::rows
