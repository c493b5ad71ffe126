// The launches of a run with our own products. plans/linear/hopper_tiling.h describes the sweeps.
#include "cuda/tensor_map.h"
#include "kernels/products/hopper/pipeline.h"
#include "plans/linear/gradients.h"
#include "plans/linear_cross_entropy/chunk_loss.h"
#include "plans/linear_cross_entropy/on_hopper.h"

namespace lossrt::plans::linear_cross_entropy {

using namespace kernels::hopper;
using kernels::Matrix;
using kernels::Range;
using linear::Chunk;
using linear::Chunks;

class OnHopper::Sweeps {
 public:
  Sweeps(const OnHopper& plan, const linear::RowCall& call, const cross_entropy::Params& loss,
         Queue& queue)
      : plan_(plan),
        tiling_(plan.tiling_),
        call_(call),
        run_(call.run),
        loss_(loss),
        queue_(queue),
        room_(tiling_.first_sweep_room(call)) {}

  void first() const {
    const Chunks chunks(call_.slots(), room_.rows);
    for (int64_t i = 0; i < chunks.count(); ++i) {
      // What stays in the room is of the first slots, which are the likeliest to be in use.
      const int64_t index = tiling_.has_second_sweep ? chunks.count() - 1 - i : i;
      const Chunk chunk{chunks[index], {0, run_.weight.rows}};
      gather_with_references(chunk.rows);
      score(chunk);
      if (call_.layer.hidden_gradient != LOSSRT_GRADIENT_NONE) write_hidden_gradient(chunk);
      if (tiling_.has_second_sweep || !has_layer_gradient()) continue;
      launch_for_slots(plan_.gather_, gathering(chunk.rows, at<float>(tiling_.scales)));
      add_to_layer_gradients(chunk, room_.tiles);
    }
  }

  // From the last classes down, so that their gradient replaces only what has been recalled.
  void second() const {
    const Chunks rows(call_.slots(), tiling_.rows.size);
    const Chunks classes(run_.weight.rows, tiling_.classes.size);
    const StoredTiles stored{at<kernels::bf16>(tiling_.logits), linear::stored_rows(rows.size)};
    for (int64_t i = 0; i < classes.count() * rows.count(); ++i) {
      const Chunk chunk{rows[i % rows.count()], classes[classes.count() - 1 - (i / rows.count())]};
      if (i == 0 || rows.count() > 1) launch_for_slots(plan_.gather_, gathering(chunk.rows));
      const int64_t recalled = room_.is_borrowed && chunk.rows.first == 0 ? room_.rows : 0;
      if (recalled != 0) recall({{0, recalled}, chunk.classes}, stored);
      if (const Range rest{recalled, chunk.rows.count - recalled}; rest.count != 0) {
        const Range slots{chunk.rows.first + recalled, rest.count};
        LogitsParams params =
            logits_of({slots, chunk.classes}, gathered(chunk.rows).row_range(rest),
                      part_of(stored, recalled, 0));
        params.formulas = at<RowFormula>(tiling_.gradients, slots.first);
        launch_product(plan_.logits_, params);
      }
      add_to_layer_gradients(chunk, stored);
    }
  }

 private:
  static StoredTiles part_of(const StoredTiles& tiles, int64_t slot, int64_t of_class) {
    const int64_t line = tiles.line(static_cast<int32_t>(slot), static_cast<int32_t>(of_class));
    return {kernels::advance(tiles.data, line * kTileSide * int64_t{sizeof *tiles.data}),
            tiles.rows};
  }

  void recall(Chunk chunk, const StoredTiles& to) const {
    launch_for_slots(
        plan_.recall_,
        RecallParams{slots_of(chunk.rows), part_of(room_.tiles, 0, chunk.classes.first), to,
                     at<float>(tiling_.scales), static_cast<int32_t>(chunk.classes.count)});
  }

  GatherParams gathering(Range rows, const float* scales = nullptr) const {
    GatherParams params{};
    params.slots = slots_of(rows);
    params.rows = at<int32_t>(call_.per_row.row_of_slot, rows.first);
    params.hidden = run_.hidden;
    params.gathered = gathered(rows);
    params.column_of_one = static_cast<int32_t>(tiling_.column_of_one);
    params.scales = scales;
    return params;
  }

  void gather_with_references(Range rows) const {
    GatherParams params = gathering(rows);
    params.formulas = at<RowFormula>(tiling_.formulas);
    params.loss = loss_;
    params.targets = targets(rows);
    params.weight = run_.weight;
    params.bias = static_cast<const kernels::bf16*>(run_.bias.data);
    params.zeros = at<uint32_t>(tiling_.zeros);
    params.zero_count = static_cast<int32_t>(tiling_.zeros.count);
    launch_for_slots(plan_.gather_, params);
  }

  LogitsParams logits_of(Chunk chunk, const Matrix& hidden, const StoredTiles& stored) const {
    LogitsParams params{};
    params.product = product_of(chunk.rows, stored, hidden,
                                linear::transposed(run_.weight.row_range(chunk.classes)));
    params.product.most_partial_tiles = 0;
    params.loss = loss_;
    params.targets = targets(chunk.rows);
    params.first_class = static_cast<int32_t>(chunk.classes.first);
    params.bias = static_cast<const kernels::bf16*>(run_.bias.column_range(chunk.classes).data);
    params.formulas = at<RowFormula>(tiling_.formulas);
    return params;
  }

  // Writes the rows' outputs. With a gradient, the room then holds the logits' over the scales.
  void score(Chunk chunk) const {
    LogitsParams logits = logits_of(chunk, gathered(chunk.rows), room_.tiles);
    logits.records = at<void>(tiling_.records);
    logits.target_logits = at<float>(tiling_.target_logits);
    launch_product(plan_.logits_, logits);
    const ScoreParams params{
        .slots = logits.product.slots,
        .loss = loss_,
        .targets = logits.targets,
        .records = logits.records,
        .target_logits = logits.target_logits,
        .classes = logits.product.columns,
        .gradients = at<RowFormula>(tiling_.gradients, chunk.rows.first),
        .stored = room_.tiles,
        .formulas = at<RowFormula>(tiling_.formulas),
        .scales = at<float>(tiling_.scales),
        .stale_rows = at<int32_t>(tiling_.zeros),
    };
    launch_for_slots(plan_.score_, params);
    if (!call_.layer.has_gradient()) return;
    logits.records = nullptr;
    logits.product.wanted_rows = params.stale_rows;
    launch_product(plan_.logits_, logits);
  }

  void write_hidden_gradient(Chunk chunk) const {
    const bool adds = call_.layer.hidden_gradient == LOSSRT_GRADIENT_ACCUMULATED;
    launch_product(plan_.hidden_gradient_,
                   {.product = gradient_product(chunk, room_.tiles, run_.weight, chunk.rows),
                    .out = run_.hidden_gradient,
                    .addend = adds ? run_.hidden_gradient : Matrix{},
                    .rows = at<int32_t>(call_.per_row.row_of_slot, chunk.rows.first),
                    .scales = at<float>(tiling_.scales)});
  }

  void add_to_layer_gradients(Chunk chunk, const StoredTiles& stored) const {
    const auto add = [&](int32_t kind, const Matrix& whole, const WorkspaceSlot& sum_slot,
                         const Matrix& factor) {
      if (kind == LOSSRT_GRADIENT_NONE) return;
      const Matrix gradient = whole.row_range(chunk.classes);
      const Matrix sum =
          sum_slot.count == 0
              ? gradient
              : call_.in_workspace(sum_slot, gradient.rows, gradient.columns, call_.layer.real());
      const bool adds = chunk.rows.first != 0 || kind == LOSSRT_GRADIENT_ACCUMULATED;
      const Matrix out = chunk.rows.end() == call_.slots() ? gradient : sum;
      TileProduct product = gradient_product(chunk, stored, factor, chunk.classes);
      product.adds_in_place = adds && out.data == sum.data;
      launch_product(plan_.weight_gradient_,
                     {product, out, adds ? sum : Matrix{}, nullptr, nullptr});
    };
    const Matrix hidden = gathered(chunk.rows);
    const Matrix& bias = run_.bias_gradient;
    add(call_.layer.weight_gradient, run_.weight_gradient, tiling_.weight_sum, hidden);
    add(call_.layer.bias_gradient, {bias.data, bias.columns, 1, 1, bias.dtype}, tiling_.bias_sum,
        hidden.column_range({tiling_.column_of_one, 1}));
  }

  TileProduct gradient_product(Chunk chunk, const StoredTiles& stored, const Matrix& right,
                               Range results) const {
    const Matrix left{stored.data, linear::tiles_in(chunk.classes.count) * stored.rows, kTileSide,
                      kTileSide, kernels::Dtype::kBf16};
    TileProduct product = product_of(chunk.rows, stored, left, {right});
    product.rows = static_cast<int32_t>(results.count);
    product.terms = static_cast<int32_t>(right.rows);
    return product;
  }

  TileProduct product_of(Range rows, const StoredTiles& stored, const Matrix& left,
                         const kernels::Factor& right) const {
    const bool is_mapped = cuda::can_map(right.matrix);
    return {
        .left = cuda::tensor_map_of(left),
        .right = cuda::tensor_map_of(is_mapped ? right.matrix : Matrix{}),
        .stored = stored,
        .unmapped_right = is_mapped ? Matrix{} : right.matrix,
        .slots = slots_of(rows),
        .rows = static_cast<int32_t>(left.rows),
        .columns = static_cast<int32_t>(right.columns()),
        .terms = static_cast<int32_t>(left.columns),
        .adds_in_place = false,
        .wanted_rows = nullptr,
        .partial_tiles = at<kernels::Bytes16>(tiling_.partial_tiles),
        .most_partial_tiles = static_cast<int32_t>(tiling_.partial_tiles.count),
        .part_counters = at<uint32_t>(tiling_.zeros, kernels::kWarpSize),
    };
  }

  template <class Params>
  void launch_product(const Kernel<Params>& kernel,
                      const std::type_identity_t<Params>& params) const {
    const auto blocks = static_cast<uint32_t>(tiling_.clusters * kClusterBlocks);
    queue_.launch(kernel, {blocks, kProductThreads, kProductSharedBytes, kClusterBlocks}, params);
  }

  template <class Params>
  void launch_for_slots(const Kernel<Params>& kernel, const Params& params) const {
    using namespace kernels::products;
    const auto blocks = static_cast<uint32_t>(linear::stored_rows(params.slots.count) / kRowWarps);
    queue_.launch(kernel, {blocks, kRowThreads}, params);
  }

  bool has_layer_gradient() const {
    return (call_.layer.weight_gradient | call_.layer.bias_gradient) != LOSSRT_GRADIENT_NONE;
  }
  Slots slots_of(Range rows) const {
    return {call_.kept.all_kept, static_cast<int32_t>(rows.first),
            static_cast<int32_t>(rows.count)};
  }
  const int64_t* targets(Range rows) const {
    return at<int64_t>(call_.per_row.slot_columns, rows.first);
  }
  Matrix gathered(Range rows) const {
    return call_
        .in_workspace(tiling_.gathered, rows.count, tiling_.gathered_stride, call_.layer.dtype)
        .column_range({0, call_.layer.features});
  }
  template <class T>
  T* at(const WorkspaceSlot& slot) const {
    return slot.in<T>(call_.workspace);
  }
  template <class T>
  T* at(const WorkspaceSlot& slot, int64_t index) const {
    return kernels::advance(at<T>(slot), index * int64_t{sizeof(T)});
  }

  const OnHopper& plan_;
  const linear::HopperTiling& tiling_;
  const linear::RowCall& call_;
  const linear::Run& run_;
  const cross_entropy::Params& loss_;
  Queue& queue_;
  linear::HopperTiling::Room room_;
};

void OnHopper::run(const LinearCrossEntropy::Run& run, void* workspace, Queue& queue) const {
  linear::RowCall call(layer_, tiling_.per_row, run.layer, workspace);
  cross_entropy::Params loss = params_for(call, run.loss);
  cross_entropy::note_extras(loss);
  const linear::RowLaunches rows{call, row_code_, queue};
  if (call.slots() != 0) {
    if (layer_.has_gradient()) rows.write_upstreams();
    rows.pack_kept();
    if (layer_.hidden_gradient != LOSSRT_GRADIENT_NONE) {
      // The rows without a slot.
      rows.pull_rows({.from = {},
                      .to = call.run.hidden_gradient,
                      .sources = call.kept.slot_of_row,
                      .first_source = 0,
                      .fills = true,
                      .source_limit = call.kept.slots,
                      .accumulate = layer_.hidden_gradient == LOSSRT_GRADIENT_ACCUMULATED});
    }
    const Sweeps sweeps(*this, call, loss, queue);
    sweeps.first();
    if (tiling_.has_second_sweep) sweeps.second();
    if (layer_.has_loss) rows.unpack_kept();
  }
  zero_empty_sums(call, rows);
  if (layer_.has_loss) rows.write_loss();
}

}  // namespace lossrt::plans::linear_cross_entropy
