// What can be done with any Sum: merging it over lanes, keeping it long, and running its rounds.
#pragma once

#include "kernels/hardware/collectives.h"

namespace lossrt::kernels::rows {

template <class Sum>
using InF64 = decltype(Sum{}.template as<f64>());

// Merges the sums of each aligned group of `lanes`. The whole warp calls it.
template <class Params, class Sum>
LOSSRT_DEVICE Sum merge_lanes(const Params& params, Sum own, int lanes) {
  if (lanes == 1) return own;
  own.align(params, lanes);
  LOSSRT_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    own.add(own.map([&](auto field) { return shuffle(field, distance); }));
  }
  return own;
}

// `sum` with each word of the fields that it uses, in order, passed through `convert`.
template <class Sum, class Convert>
LOSSRT_DEVICE Sum for_each_word(const Sum& sum, Convert convert) {
  return sum.map([&](auto field) { return map_words(field, convert); });
}

// To the same shared address in block `rank` of the cluster: see send_word.
template <class Sum>
LOSSRT_DEVICE void send_sum(u32* shared, const Sum& sum, CopyBarrier* barrier, int rank) {
  for_each_word(sum, [&](u32 word) {
    send_word(shared++, word, barrier, rank);
    return word;
  });
}

template <class Sum>
LOSSRT_DEVICE int words_of() {
  int words = 0;
  for_each_word(Sum{}, [&](u32 word) {
    ++words;
    return word;
  });
  return words;
}

// Each chunk can add a rounding error to all before it, so every few steps a sum spills into f64.
// Short rows never get there.
constexpr int kStepsBeforeSpill = 8;

// A sum over any number of chunks.
template <class Sum, u32 kSteps = kStepsBeforeSpill>
class LongSum {
 public:
  // What to absorb the next chunk into.
  template <class Params>
  LOSSRT_DEVICE Sum& step(const Params& params) {
    if (steps_ != 0 && steps_ % kSteps == 0) spill(params);
    ++steps_;
    return recent_;
  }

  template <class Params>
  LOSSRT_DEVICE Sum result(const Params& params) {
    if (steps_ <= kSteps) return recent_;
    spill(params);
    return spilled_.template as<typename Sum::Number>();
  }

 private:
  template <class Params>
  LOSSRT_DEVICE void spill(const Params& params) {
    spilled_.merge(params, recent_.template as<f64>());
    recent_ = {};
  }

  Sum recent_;
  InF64<Sum> spilled_;
  u32 steps_ = 0;
};

// A row's statistics. `over_row(sum, context)` returns `sum` after it has absorbed the whole row.
template <class V, class OverRow>
LOSSRT_DEVICE typename V::Statistics run_rounds(const typename V::Params& params,
                                                OverRow over_row) {
  auto statistics = over_row(typename V::Statistics{}, params);
  if constexpr (V::kTwoRounds) {
    statistics.complete(over_row(typename V::Sums{}, statistics.second_round(params)));
  }
  return statistics;
}

}  // namespace lossrt::kernels::rows
