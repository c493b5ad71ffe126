// One call of a linear plan: its layer, chunks, operands and workspace together.
#pragma once

#include "plans/linear/tiling.h"

namespace lossrt::plans::linear {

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
        rows(run.hidden.rows, tiling.rows.size),
        classes(run.weight.rows, tiling.classes.size),
        row_params(run.rows) {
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
