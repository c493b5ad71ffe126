// One call of a linear plan: its layer, chunks, operands and workspace together.
#pragma once

#include <algorithm>

#include "plans/linear/tiling.h"

namespace lossrt::plans::linear {

using kernels::products::RowColumn;

struct Chunk {
  Range rows;
  Range classes;
};

struct Call {
  Call(const Layer& of_layer, const Tiling& planned, const Run& given, void* unaligned_workspace)
      : layer(of_layer),
        tiling(planned),
        run(given),
        workspace(aligned_for_products(unaligned_workspace)),
        rows(layer.skips_rows ? run.kept.slots : run.hidden.rows, tiling.rows.size),
        classes(run.weight.rows, tiling.classes.size),
        row_params(run.rows),
        kept(run.kept) {
    const auto if_given = [&](const void* upstream, const WorkspaceSlot& scaled) {
      return upstream != nullptr ? scaled.in<void>(workspace) : nullptr;
    };
    row_params.scalars = tiling.scalars.in<void>(workspace);
    row_params.row_upstream = tiling.row_upstream.in<void>(workspace);
    row_params.scaled_upstream_lse = if_given(row_params.upstream_lse, tiling.upstream_lse);
    row_params.scaled_upstream_entropy =
        if_given(row_params.upstream_entropy, tiling.upstream_entropy);
    row_params.ones = tiling.ones.in<void>(workspace);
    row_params.row_losses = tiling.row_losses.in<void>(workspace);
    kept.counts = tiling.kept_counts.in<int32_t>(workspace);
    kept.slot_of_row = tiling.slot_of_row.in<int32_t>(workspace);
    kept.row_of_slot = tiling.row_of_slot.in<int32_t>(workspace);
    kept.slot_targets = tiling.slot_columns.in<int64_t>(workspace);
  }

  // A loss reaches every value that it has for each row through these three. They give the slots'
  // own, if dropped rows are skipped, and then see to it that those are filled or carried back.
  kernels::rows::DivisorRule targets() const {
    kernels::rows::DivisorRule rule = row_params.targets;
    if (layer.skips_rows) {
      rule.indices.data = reinterpret_cast<kernels::u8*>(kept.slot_targets);
      rule.index_bytes = sizeof(int64_t);
    }
    return rule;
  }
  const void* input(const void* of_rows, RowColumn::Kind kind = RowColumn::kValue) {
    return layer.skips_rows ? add(kept.inputs, {const_cast<void*>(of_rows), nullptr, kind})
                            : of_rows;
  }
  void* output(void* of_rows, RowColumn::Kind kind = RowColumn::kValue) {
    return layer.skips_rows ? add(kept.outputs, {of_rows, nullptr, kind}) : of_rows;
  }

  // Of one chunk. The slots' are there from the chunk's first product to its last.
  Matrix hidden(Range chunk) const {
    if (!layer.skips_rows) return run.hidden.row_range(chunk);
    return in_workspace(tiling.slot_hidden, chunk.count, tiling.slot_hidden_stride, layer.dtype)
        .column_range({0, layer.features});
  }

  Matrix in_workspace(const WorkspaceSlot& slot, int64_t height, int64_t width,
                      int32_t dtype) const {
    return {slot.in<void>(workspace), height, width, width, static_cast<kernels::Dtype>(dtype)};
  }

  const Layer& layer;
  const Tiling& tiling;
  const Run& run;
  void* workspace;
  Chunks rows;  // at the run's extents
  Chunks classes;
  kernels::products::RowParams row_params;
  kernels::products::KeptParams kept;

 private:
  template <int N>
  void* add(kernels::Array<RowColumn, N>& list, RowColumn column) {
    if (column.of_rows == nullptr) return nullptr;
    column.of_slots =
        kernels::advance(kept.slot_targets, ++columns_ * layer.rows * int64_t{sizeof(int64_t)});
    *std::ranges::find(list.at, nullptr, &RowColumn::of_rows) = column;
    return column.of_slots;
  }

  int64_t columns_ = 0;
};

// Calls `visit` with those of the two parts, before and from `cut`, that are not empty.
template <class Visit>
void split_at(int64_t cut, Range range, Visit visit) {
  cut = std::clamp(cut, range.first, range.end());
  if (cut != range.first) visit(Range{range.first, cut - range.first});
  if (cut != range.end()) visit(Range{cut, range.end() - cut});
}

inline kernels::Factor transposed(const Matrix& matrix) { return {matrix, true}; }

}  // namespace lossrt::plans::linear
