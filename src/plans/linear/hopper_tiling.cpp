// Carves the workspace of our own products.
#include "plans/linear/hopper_tiling.h"

#include "kernels/products/hopper/logits_epilogue.h"
#include "plans/tuning/tuning.h"

namespace lossrt::plans::linear {
namespace {

using namespace kernels::hopper;

constexpr int64_t kElementBytes = sizeof(kernels::bf16);

// How many of `wanted` rows fit into so many elements: all, or whole tiles of them.
int64_t rows_that_fit(int64_t wanted, int64_t classes, int64_t elements) {
  const int64_t most = elements / (tiles_in(classes) * kTileSide);
  return most >= stored_rows(wanted) ? wanted : most / kTileSide * kTileSide;
}

}  // namespace

HopperTiling::HopperTiling(const Layer& layer, const cuda::Properties& device,
                           const Chunking& chunking)
    : has_second_sweep(chunking.classes != 0 &&
                       (layer.weight_gradient | layer.bias_gradient) != LOSSRT_GRADIENT_NONE),
      rows(layer.rows, chunking.rows),
      classes(layer.classes, has_second_sweep ? tiles_in(chunking.classes) * kTileSide : 0),
      first_sweep_rows(rows.size),
      clusters(std::max(device.multiprocessors / kClusterBlocks, 1)),
      column_of_one(round_up<int64_t>(layer.features, kStepTerms)),
      gathered_stride(column_of_one + kStepTerms) {
  WorkspaceCarver carver(cuda::kProductAlignment);
  const auto take_if = [&](bool needed, int64_t count, int64_t bytes) {
    return carver.take(needed ? count : 0, bytes);
  };
  const auto take_sum = [&](int32_t kind, int64_t width) {
    return take_if(kind == LOSSRT_GRADIENT_INPUT && rows.count() > 1, classes.size * width,
                   sizeof(float));
  };
  const bool backward = layer.has_gradient();
  const auto elements_of = [](int64_t height, int64_t width) {
    return stored_rows(height) * tiles_in(width) * kTileSide;
  };
  logits = take_if(backward, elements_of(rows.size, classes.size), kElementBytes);
  weight_sum = take_sum(layer.weight_gradient, layer.sums_weight_narrowly ? 0 : layer.features);
  bias_sum = take_sum(layer.bias_gradient, 1);
  const auto taken = [&] { return static_cast<int64_t>(carver.bytes()) / kElementBytes; };
  if (has_second_sweep) {
    const int64_t least = elements_of(std::min<int64_t>(rows.size, kTileSide), layer.classes);
    carver.take(std::max<int64_t>(least - taken(), 0), kElementBytes);
    first_sweep_rows = rows_that_fit(rows.size, layer.classes, taken());
    const int64_t borrowed =
        rows_that_fit(rows.size, layer.classes, layer.classes * layer.features);
    borrows = layer.weight_gradient == LOSSRT_GRADIENT_INPUT && layer.has_dense_weight_gradient &&
              borrowed >= first_sweep_rows;
    if (borrows) first_sweep_rows = borrowed;
  }
  room_elements = taken();

  gathered = carver.take(rows.size * gathered_stride, kElementBytes);
  records = carver.take(first_sweep_rows * tiles_in(layer.classes), layer.record_bytes);
  target_logits = carver.take(first_sweep_rows, sizeof(float));
  formulas = take_if(backward, first_sweep_rows, sizeof(RowFormula));
  scales = take_if(backward, first_sweep_rows, sizeof(float));
  gradients = take_if(has_second_sweep, layer.rows, sizeof(RowFormula));
  zeros = take_if(backward, kernels::kWarpSize + (clusters * kTileWarps), sizeof(uint32_t));

  // Only long sums are cut, and small problems have few tiles.
  const int64_t longest = std::max(rows.size, layer.classes) / kStepTerms;
  const int64_t parts = std::min<int64_t>(longest / LastTurn::kStepsForAPart, LastTurn::kMostParts);
  const int64_t tiles = tiles_in(std::max(rows.size, classes.size)) * tiles_in(layer.features);
  const int64_t most = tuning_for(device).hopper.partial_tiles_each * clusters;
  partial_tiles = take_if(backward && parts > 1, std::min(tiles * parts, most),
                          sizeof(float) * kTileSide * kTileSide);
  per_row = RowWorkspace(carver, layer, device);
  workspace_bytes = carver.bytes() + (cuda::kProductAlignment - kWorkspaceAlignment);
}

HopperTiling::Room HopperTiling::first_sweep_room(const RowCall& call) const {
  const int64_t wanted = std::min(first_sweep_rows, call.slots());
  const auto room_in = [&](void* start, int64_t elements, bool is_borrowed) {
    const int64_t height = rows_that_fit(wanted, call.run.weight.rows, elements);
    return Room{{static_cast<kernels::bf16*>(start), stored_rows(height)}, height, is_borrowed};
  };
  if (!call.layer.has_gradient()) return {{}, wanted, false};
  const Room own = room_in(logits.in<void>(call.workspace), room_elements, false);
  if (!borrows) return own;
  // At most as many rows as features fit, so a class never lies beyond its own row of the gradient.
  const Matrix& gradient = call.run.weight_gradient;
  void* const start = aligned_for_products(gradient.data);
  const int64_t skipped =
      static_cast<kernels::bf16*>(start) - static_cast<kernels::bf16*>(gradient.data);
  const Room other = room_in(start, (gradient.rows * gradient.columns) - skipped, true);
  return other.rows >= own.rows ? other : own;
}

}  // namespace lossrt::plans::linear
