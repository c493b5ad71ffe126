// The cross entropy of one chunk of stored logits. Chunks of classes are shards that take turns.
#pragma once

#include "plans/cross_entropy/options.h"
#include "plans/cross_entropy/variants.h"
#include "plans/linear/call.h"

namespace lossrt::plans::linear_cross_entropy {

// A chunk without outputs needs no argmax.
inline uint32_t features_of_chunk(uint32_t features, bool with_outputs) {
  return with_outputs ? features : features & ~kernels::cross_entropy::kArgmax;
}

// `score(run, with_outputs)` walks the rows.
template <class Score>
struct ChunkCrossEntropy {
  const linear::Call& call;
  const cross_entropy::Params& whole;
  int64_t shards;
  Score score;

  void leave_statistics(linear::Chunk chunk, const linear::Matrix& logits, bool accumulate) const {
    cross_entropy::RowRun run = run_for(chunk, logits, true);
    run.params.gradient.data = nullptr;
    run.leave_records(first_class(chunk), shards != 0 ? call.run.own_statistics : statistics(),
                      accumulate);
    score(run, true);
  }

  void finish(linear::Chunk chunk, const linear::Matrix& logits, bool with_outputs) const {
    cross_entropy::RowRun run = run_for(chunk, logits, with_outputs);
    if (call.tiling.has_two_steps) {
      run.take_records(first_class(chunk), shards != 0 ? call.run.all_statistics : statistics(),
                       std::max<int64_t>(shards, 1), call.tiling.rows.size);
    }
    score(run, with_outputs);
  }

 private:
  void* statistics() const { return call.tiling.statistics.in<void>(call.workspace); }
  int64_t first_class(linear::Chunk chunk) const {
    return call.run.first_class + chunk.classes.first;
  }

  cross_entropy::RowRun run_for(linear::Chunk chunk, const linear::Matrix& logits,
                                bool with_outputs) const {
    using kernels::advance;
    const auto& [rows, classes] = chunk;
    const kernels::products::RowParams& per_row = call.row_params;
    const int64_t real_bytes = element_bytes(call.layer.real());
    const auto of_rows = [&](auto* values) { return advance(values, rows.first * real_bytes); };
    const auto output = [&](void* values) { return with_outputs ? of_rows(values) : nullptr; };

    cross_entropy::RowRun run{};
    cross_entropy::Params& params = run.params = whole;
    const Layout stored =
        Layout{call.layer.logits_dtype, 1, rows.count, classes.count, 0, logits.stride}.resolved(
            {"logits", "", ""});
    const int64_t index_bytes = params.target_bytes;
    kernels::u8* const targets = advance(per_row.targets.indices.data, rows.first * index_bytes);
    params.logits = rows::tensor_of(logits.data, stored);
    params.gradient = rows::tensor_of(call.layer.has_gradient() ? logits.data : nullptr, stored);
    params.targets = {targets, advance(targets, rows.count * index_bytes), rows.count, 1, 1};
    rows::set_extents(params, 1, rows.count, classes.count);
    params.features = features_of_chunk(params.features, with_outputs);
    params.own_class_weights = advance(params.own_class_weights, classes.first * real_bytes);

    params.loss.unreduced = output(call.tiling.row_losses.in<void>(call.workspace));
    params.loss.upstreams = of_rows(per_row.row_upstream);
    params.loss.gradient_scale_value = params.loss.divisor.value = kernels::make_constant(1);
    const bool scaled = call.layer.scales_gradient();
    params.upstream_lse = of_rows(scaled ? per_row.scaled_upstream_lse : per_row.upstream_lse);
    params.upstream_entropy =
        of_rows(scaled ? per_row.scaled_upstream_entropy : per_row.upstream_entropy);
    params.row_weights = of_rows(params.row_weights);
    for (void** values : {&params.row_losses, &params.lse, &params.entropy, &params.z_terms}) {
      *values = output(*values);
    }
    params.argmax =
        with_outputs ? advance(params.argmax, rows.first * int64_t{sizeof(int64_t)}) : nullptr;
    if (!with_outputs) params.invalid_count = nullptr;
    cross_entropy::note_extras(params);
    return run;
  }
};

}  // namespace lossrt::plans::linear_cross_entropy
