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

// The loss of all the call's rows, unreduced, and with the call's upstream gradients.
inline cross_entropy::Params params_for(linear::RowCall& call, cross_entropy::Params params) {
  using linear::RowColumn;
  const kernels::products::RowParams& per_row = call.row_params;
  const bool scaled = call.layer.scales_gradient();
  params.targets = call.targets().indices;
  params.target_bytes = call.targets().index_bytes;
  params.row_weights = call.input(params.row_weights);
  params.upstream_lse = call.input(scaled ? per_row.scaled_upstream_lse : per_row.upstream_lse);
  params.upstream_entropy =
      call.input(scaled ? per_row.scaled_upstream_entropy : per_row.upstream_entropy);
  params.loss.upstreams = call.input(per_row.row_upstream, RowColumn::kUpstream);
  params.loss.gradient_scale_value = params.loss.divisor.value = kernels::make_constant(1);
  params.loss.unreduced =
      call.output(call.per_row.row_losses.in<void>(call.workspace), RowColumn::kLoss);
  params.row_losses = call.output(params.row_losses, RowColumn::kLoss);
  for (void** values : {&params.lse, &params.entropy, &params.z_terms})
    *values = call.output(*values);
  params.argmax = static_cast<int64_t*>(call.output(params.argmax, RowColumn::kClass));
  return params;
}

// `score(run, with_outputs)` walks the rows.
template <class Score>
struct ChunkCrossEntropy {
  const linear::Call& call;
  cross_entropy::Params whole;  // from params_for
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
    const int64_t real_bytes = element_bytes(call.layer.real());
    const auto of_rows = [&](auto* values) { return advance(values, rows.first * real_bytes); };

    cross_entropy::RowRun run{};
    cross_entropy::Params& params = run.params = whole;
    const Layout stored =
        Layout{call.layer.logits_dtype, 1, rows.count, classes.count, 0, logits.stride}.resolved(
            {"logits", "", ""});
    const int64_t index_bytes = params.target_bytes;
    kernels::u8* const targets = advance(params.targets.data, rows.first * index_bytes);
    params.logits = rows::tensor_of(logits.data, stored);
    params.gradient = rows::tensor_of(call.layer.has_gradient() ? logits.data : nullptr, stored);
    params.targets = {targets, advance(targets, rows.count * index_bytes), rows.count, 1, 1};
    rows::set_extents(params, 1, rows.count, classes.count);
    params.features = features_of_chunk(params.features, with_outputs);
    params.own_class_weights = advance(params.own_class_weights, classes.first * real_bytes);

    for (const void** values : {&params.loss.upstreams, &params.upstream_lse,
                                &params.upstream_entropy, &params.row_weights}) {
      *values = of_rows(*values);
    }
    for (void** values : {&params.loss.unreduced, &params.row_losses, &params.lse, &params.entropy,
                          &params.z_terms}) {
      *values = with_outputs ? of_rows(*values) : nullptr;
    }
    params.argmax =
        with_outputs ? advance(params.argmax, rows.first * int64_t{sizeof(int64_t)}) : nullptr;
    if (!with_outputs) params.invalid_count = nullptr;
    cross_entropy::note_extras(params);
    return run;
  }
};

}  // namespace lossrt::plans::linear_cross_entropy
