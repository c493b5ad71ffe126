// What is done for each slot, by one warp, before and after the product that gives the logits.
//
// That product stores E = exp(z - reference) 2^-50, where the reference is the target's logit. Once
// the row's sum is known, its gradient is E times a scale, but for the target's element. So the
// later products read E as it is, and nothing passes over it. Where E or the scale would leave the
// range of f32, the product is done again for the row's tiles, and stores the gradient itself.
#pragma once

#include "kernels/products/hopper/logits_epilogue.h"
#include "kernels/products/kept_kernels.h"

namespace lossrt::kernels::hopper {

using products::kConvertBatch;
using products::kConvertWidth;
using products::warp_in_grid;

constexpr f32 kReferenceExponent = -50;
constexpr f32 kAtReference = 0x1p-50F;

// Arrays start at the chunk's first slot.
struct GatherParams {
  Slots slots;
  const i32* rows;
  Matrix hidden;
  // One column wider than `hidden`, as if that ended in a 1. It gives the bias's gradient.
  Matrix gathered;
  i32 column_of_one;
  const f32* scales;  // optional

  // Optional: the formulas for E, and what they take.
  RowFormula* formulas;
  cross_entropy::Params loss;
  const i64* targets;
  Matrix weight;
  const bf16* bias;
  // With those, the words that the chunk's later kernels expect to be 0.
  u32* zeros;
  i32 zero_count;
};

LOSSRT_DEVICE void gather(const GatherParams& params) {
  constexpr int kStep = kWarpSize * kConvertWidth;
  wait_for_previous_kernel();
  let_next_kernel_start();
  for (i64 i = products::first_row(); i < params.zero_count; i += products::row_step()) {
    params.zeros[i] = 0;
  }
  const i64 slot = warp_in_grid();
  const i32 kept = params.slots.kept();
  // A sum over slots takes whole steps.
  if (slot >= min(round_up(kept, kStepTerms), params.slots.count)) return;
  const bool is_kept = slot < kept;
  const bool has_formula = is_kept && params.formulas != nullptr;
  const bf16* const from = is_kept ? params.hidden.at<bf16>(params.rows[slot], 0) : nullptr;
  const bf16* const weights =
      has_formula ? params.weight.at<bf16>(params.targets[slot], 0) : nullptr;
  bf16* const to = params.gathered.at<bf16>(slot, 0);
  const f32 scale = is_kept && params.scales != nullptr ? params.scales[slot] : 1;

  f32 logit = 0;
  for (i64 first = lane_index() * kConvertWidth; first < params.hidden.columns;
       first += kConvertBatch * kStep) {
    const auto count = [&](int i) {
      return static_cast<int>(min<i64>(params.hidden.columns - first - (i * kStep), kConvertWidth));
    };
    Array<Pack<bf16, kConvertWidth>, kConvertBatch> own{};
    Array<Pack<bf16, kConvertWidth>, kConvertBatch> theirs{};
    LOSSRT_UNROLL
    for (int i = 0; i < kConvertBatch; ++i) {
      if (count(i) <= 0) continue;
      if (is_kept) own[i] = products::load_some(from + first + (i * kStep), count(i));
      if (has_formula) theirs[i] = products::load_some(weights + first + (i * kStep), count(i));
    }
    LOSSRT_UNROLL
    for (int i = 0; i < kConvertBatch; ++i) {
      if (count(i) <= 0) continue;
      auto values = unpack(own[i]);
      LOSSRT_UNROLL
      for (int j = 0; j < kConvertWidth; ++j) {
        logit = multiply_add(values[j], widen(theirs[i].at[j]), logit);
        values[j] *= scale;
      }
      store_pack(to + first + (i * kStep), pack<bf16>(values));
    }
  }
  logit = sum_lanes(logit);
  if (lane_index() != 0) return;
  to[params.column_of_one] = round_to<bf16>(is_kept ? scale : 0);
  if (!has_formula) return;
  if (params.bias != nullptr) logit += widen(params.bias[params.targets[slot]]);
  const auto nothing = [](auto...) { return Array<f32, 1>{}; };
  const f32 score = General::chunk<1>(params.loss, {{logit}}, nothing, nothing).score[0];
  params.formulas[slot] = {abs(score) < infinity<f32>() ? score : 0, kAtReference, 0, 0, 0};
}

// Arrays start at the chunk's first slot, but for those in `loss`.
struct ScoreParams {
  Slots slots;
  cross_entropy::Params loss;
  const i64* targets;
  const void* records;
  const f32* target_logits;
  i32 classes;

  RowFormula* gradients;  // optional: for a later product that stores the gradient itself
  // Optional: E and its formulas. They become the gradient over the scales, and its formulas.
  StoredTiles stored;
  RowFormula* formulas;
  f32* scales;
  i32* stale_rows;  // see TileProduct::wanted_rows
};

// Smoothing and the entropy's gradient are not in proportion to E, so they take a pass over it.
// `gradient` is in terms of scores less the reference.
LOSSRT_DEVICE void replace_exponentials(const ScoreParams& params, i32 slot,
                                        const RowFormula& gradient) {
  constexpr int N = kVectorElements<bf16>;
  constexpr int kStep = kWarpSize * N;
  static_assert(kStep == kTileSide);
  const f32 to_score = reciprocal(params.loss.exponent_scale.as_f32);
  for (i32 start = lane_index() * N; start < params.classes; start += kConvertBatch * kStep) {
    Array<Pack<bf16, N>, kConvertBatch> packs;
    LOSSRT_UNROLL
    for (int i = 0; i < kConvertBatch; ++i) {
      const i32 first = start + (i * kStep);
      if (first < params.classes) packs[i] = load_pack<N>(params.stored.at(slot, first));
    }
    LOSSRT_UNROLL
    for (int i = 0; i < kConvertBatch; ++i) {
      const i32 first = start + (i * kStep);
      if (first >= params.classes) continue;
      auto scores = unpack(packs[i]);
      LOSSRT_UNROLL
      for (int j = 0; j < N; ++j) scores[j] = (log2(scores[j]) - kReferenceExponent) * to_score;
      const auto chunk = General::chunk<N>(
          params.loss, scores, [] { return Array<f32, N>{}; },
          [&](const f32* all) {
            Array<f32, N> weights;
            LOSSRT_UNROLL
            for (int j = 0; j < N; ++j) weights[j] = all[min(first + j, params.classes - 1)];
            return weights;
          });
      store_pack(params.stored.at(slot, first), pack<bf16>(gradient(params.loss, chunk)));
    }
  }
  sync_warp();
}

template <class V>
LOSSRT_DEVICE void turn_into_gradient(const ScoreParams& params, i32 slot, RowFormula gradient) {
  using namespace cross_entropy;
  const Params& loss = params.loss;
  const f32 reference = params.formulas[slot].top;
  sync_warp();
  const f32 gap = (gradient.top - reference) * loss.exponent_scale.as_f32;
  bool is_usable = gap >= -8 && gap <= 100;  // NaN is not
  f32 scale = 1;
  if (V::has(loss, kSmoothing) || (V::has(loss, kEntropy) && loss.upstream_entropy != nullptr)) {
    is_usable = is_usable && !V::has(loss, kSoftcap);  // then E includes the cap's slope
    RowFormula shifted = gradient;
    shifted.top -= reference;
    if (is_usable) replace_exponentials(params, slot, shifted);
  } else if (gradient.amplitude == 0 && gradient.at_target == 0) {
    scale = 0;
  } else {
    const f32 at_top = exp2(gap + kReferenceExponent);
    const f32 wanted = gradient.amplitude / at_top;
    const f32 at_target = gradient.at_target / wanted;
    is_usable =
        is_usable && abs(wanted) >= 0x1p-64F && abs(wanted) <= 0x1p80F && abs(at_target) <= 0x1p64F;
    if (is_usable) {
      scale = wanted;
      gradient = {gradient.top, at_top, 0, 0, at_target};
    }
  }
  if (lane_index() != 0) return;
  params.scales[slot] = scale;
  params.formulas[slot] = gradient;
  *params.stored.at(slot, static_cast<i32>(params.targets[slot])) =
      round_to<bf16>(gradient.at_target);
  if (!is_usable) params.stale_rows[slot / kTileSide % kWarpSize] = 1;
}

template <class V>
LOSSRT_DEVICE void score(const ScoreParams& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const auto slot = static_cast<i32>(warp_in_grid());
  if (slot >= params.slots.kept()) return;
  const cross_entropy::Params& loss = params.loss;

  rows::LongSum<typename V::Statistics> of_lane;
  const auto* const records = static_cast<const TileRecord<V>*>(params.records) + slot;
  const i32 tiles = ceil_div(params.classes, kTileSide);
  for (i32 first = lane_index(); first < tiles; first += kConvertBatch * kWarpSize) {
    Array<typename V::Statistics, kConvertBatch> batch;
    LOSSRT_UNROLL
    for (int i = 0; i < kConvertBatch; ++i) {
      const i64 tile = first + (i * kWarpSize);
      if (tile < tiles) batch[i] = records[tile * params.slots.count].get();
    }
    LOSSRT_UNROLL
    for (int i = 1; i < kConvertBatch; ++i) batch[0].merge(loss, batch[i]);
    of_lane.step(loss).merge(loss, batch[0]);
  }
  auto statistics = rows::merge_lanes(loss, of_lane.result(loss), kWarpSize);
  const typename V::Row row(loss, params.slots.first + slot, [&] { return params.targets[slot]; });
  const f32 target_logit = row.invalid ? 0 : params.target_logits[slot];
  if constexpr (V::kIsPlain) {
    statistics.absorb(loss,
                      cross_entropy::Chunk<f32, 1>{{{target_logit}}, {{target_logit}}, {}, {}},
                      [](int) { return 0; });
  }

  const typename V::ScoredRow scored(loss, row, statistics, target_logit);
  if (lane_index() == 0) scored.write_outputs();
  if (params.stored.data == nullptr && params.gradients == nullptr) return;
  const auto gradient = bit_cast<RowFormula>(scored.gradient(1));
  if (params.gradients != nullptr && lane_index() == 0) params.gradients[slot] = gradient;
  if (params.stored.data != nullptr) turn_into_gradient<V>(params, slot, gradient);
}

// Copies what the first sweep left of some classes, times its scales, which gives their gradient.
struct RecallParams {
  Slots slots;
  StoredTiles from, to;
  const f32* scales;
  i32 classes;
};

LOSSRT_DEVICE void recall(const RecallParams& params) {
  constexpr int N = kVectorElements<bf16>;
  constexpr int kBatch = 8;
  wait_for_previous_kernel();
  let_next_kernel_start();
  const auto slot = static_cast<i32>(warp_in_grid());
  const i32 kept = params.slots.kept();
  if (slot >= round_up(kept, kStepTerms)) return;
  const f32 scale = slot < kept ? params.scales[slot] : 0;
  for (i32 start = 0; start < params.classes; start += kBatch * kTileSide) {
    Array<Pack<bf16, N>, kBatch> packs;
    LOSSRT_UNROLL
    for (int i = 0; i < kBatch; ++i) {
      const i32 first = start + (i * kTileSide) + (lane_index() * N);
      if (first < params.classes) packs[i] = load_pack<N>(params.from.at(slot, first));
    }
    LOSSRT_UNROLL
    for (int i = 0; i < kBatch; ++i) {
      const i32 first = start + (i * kTileSide) + (lane_index() * N);
      if (first >= params.classes) continue;
      auto values = unpack(packs[i]);
      LOSSRT_UNROLL
      for (int j = 0; j < N; ++j) values[j] *= scale;
      store_pack(params.to.at(slot, first), pack<bf16>(values));
    }
  }
}

}  // namespace lossrt::kernels::hopper
