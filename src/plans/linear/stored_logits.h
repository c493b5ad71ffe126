// The stage that stores a chunk's logits in the workspace, for any loss over rows to walk.
#pragma once

#include "plans/linear/schedule.h"

namespace lossrt::plans::linear {

// A loss of one chunk of logits. It is unreduced, and takes the call's `row_params` as upstream.
template <class L>
concept ChunkLoss = requires(const L& loss, Chunk chunk, const Matrix& logits, bool flag) {
  // Only if the tiling has two steps. With the flag, it merges into the rows' earlier statistics.
  loss.leave_statistics(chunk, logits, flag);
  // The gradient, if there is one, replaces the logits. With the flag, it writes the rows' outputs.
  loss.finish(chunk, logits, flag);
};

template <ChunkLoss L, Products P>
struct StoredLogits {
  const Call& call;
  const L& loss;
  const P& products;

  void begin() const {
    if (call.rows.extent == 0) return;
    if (call.layer.has_gradient()) products.write_upstreams();
    if (call.layer.skips_rows) products.pack_kept();
    if (call.layer.has_bias) products.convert({call.run.bias, bias()});
  }

  void statistics(Chunk chunk) const {
    const bool is_first = chunk.classes.end() == call.classes.extent;
    if (is_first && call.layer.skips_rows) gather_hidden(chunk.rows);
    compute(chunk);
    if (call.tiling.has_two_steps) loss.leave_statistics(chunk, logits(chunk), !is_first);
  }

  Matrix gradient(Chunk chunk) const {
    const bool is_first = chunk.classes.first == 0;  // and so still in the workspace
    if (!is_first) compute(chunk);
    const Matrix stored = logits(chunk);
    loss.finish(chunk, stored, is_first);
    if (!call.layer.has_gradient() || call.layer.logits_dtype == call.layer.dtype) return stored;
    // The factors of a product have one type.
    const Matrix rounded{stored.data, stored.rows, stored.columns, 2 * stored.stride,
                         call.run.hidden.dtype};
    products.convert({.from = stored, .to = rounded, .in_place = true});
    return rounded;
  }

  void end() const {
    if (!call.layer.has_loss) return;
    if (call.layer.skips_rows && call.rows.extent != 0) products.unpack_kept();
    products.write_loss();
  }

 private:
  Matrix bias() const {
    return call.in_workspace(call.tiling.bias, 1, call.classes.extent, call.layer.logits_dtype);
  }

  Matrix logits(Chunk chunk) const {
    return call
        .in_workspace(call.tiling.logits, chunk.rows.count, call.tiling.logits_stride,
                      call.layer.logits_dtype)
        .column_range({0, chunk.classes.count});
  }

  void gather_hidden(Range slots) const {
    products.pull_rows(
        {.from = call.run.hidden,
         .to = call.hidden(slots),
         .sources = kernels::advance(call.kept.row_of_slot, slots.first * int64_t{sizeof(int32_t)}),
         .first_source = 0,
         .fills = true,
         .source_limit = call.run.hidden.rows,
         .accumulate = false});
  }

  void compute(Chunk chunk) const {
    const Matrix weight = call.run.weight.row_range(chunk.classes);
    const int64_t count = chunk.classes.count;
    split_at(count - odd_classes(count), {0, count}, [&](Range part) {
      products.multiply({.left = {call.hidden(chunk.rows)},
                         .right = transposed(weight.row_range(part)),
                         .out = logits(chunk).column_range(part),
                         .bias = bias().column_range(chunk.classes).column_range(part).data});
    });
  }
};

}  // namespace lossrt::plans::linear
