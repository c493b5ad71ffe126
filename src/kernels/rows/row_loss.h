// What a loss over rows of classes gives the walks, on a GPU and on the host.
//
// A walk decides how memory reaches threads. The loss, in one of its variants V, says what is
// computed.
#pragma once

#include "kernels/rows/problem.h"

namespace lossrt::kernels::rows {

// A small value that threads, warps, blocks, shards and the host all build and merge. It also has
// absorb(context, chunk, class_of) for a chunk of any size, and map<Number>(convert) over its
// fields.
template <class Sum, class Params>
concept MergeableSum = requires(Sum sum, const Params& params, int lanes) {
  typename Sum::Number;
  sum.merge(params, sum);
  sum.align(params, lanes);  // across lanes, after which `add` merges them
  sum.add(sum);
  sum.template as<f64>();
};

// V also has chunk<N>(params, logits, targets(), load_weights(weights)): N classes, ready to be
// absorbed, or for a Gradient to turn into N values.
template <class V>
concept RowLoss = requires(const typename V::Params& params, const typename V::Row& row,
                           const typename V::ScoredRow& scored, typename V::Real real) {
  typename V::Element;
  static_cast<const Problem&>(params);
  DivisorRule(params.divisor_rule());
  V::is_paired(params);  // `targets` has a value for every class, and not an index for every row
  V::classes(params);

  // What is known before any logit: whether the row is kept, and its share of a mean's divisor.
  row.kept;
  row.share;
  requires MergeableSum<typename V::Statistics, typename V::Params>;  // whose context is the Params
  // If set, a second sum V::Sums needs the finished Statistics. Its context is their
  // second_round(params), and they take it with complete(sums).
  V::kTwoRounds;
  // A ScoredRow is a Row with its Statistics.
  real = scored.write_outputs();
  requires kSameType<decltype(scored.gradient(real)), typename V::Gradient>;

  V::kIsComputeBound;  // see plans::rows::RowShape
  // For the shortest rows. V::WithoutRowOptions serves if params.has_no_row_options, and has
  // WithClasses<N>.
  V::kCanDropRowOptions;
  V::kLacksRowOptions;
};

// A loss whose targets can be indices. Its Row is also made from the index, its ScoredRow also from
// the logit there, and its Gradient has a value `at_target` that replaces the formula's.
template <class V>
concept IndexedLoss = RowLoss<V> && requires(const typename V::Row& row) { row.target; };

// A loss whose rows can come in parts that meet through records: see record.h.
template <class V>
concept SplittableLoss = RowLoss<V> && !V::kTwoRounds && requires(typename V::Statistics sum) {
  sum.count_classes_from(0);
  sum.make_nan();
};

// The walks reach a row's index target only through these, so a loss need not have one.

template <RowLoss V, class ReadIndex>
LOSSRT_DEVICE typename V::Row make_row(const typename V::Params& params, i64 position,
                                       ReadIndex read_index) {
  if constexpr (IndexedLoss<V>) {
    return {params, position, read_index};
  } else {
    return {params, position};
  }
}

// Always a class that exists: the first, if there is no index.
template <RowLoss V>
LOSSRT_DEVICE i32 target_of(const typename V::Row& row) {
  if constexpr (IndexedLoss<V>) return row.target;
  return 0;
}

template <RowLoss V>
LOSSRT_DEVICE typename V::ScoredRow score_row(const typename V::Params& params,
                                              const typename V::Row& row,
                                              const typename V::Statistics& statistics,
                                              typename V::Real target_logit) {
  if constexpr (IndexedLoss<V>) {
    return {params, row, statistics, target_logit};
  } else {
    return {params, row, statistics};
  }
}

template <RowLoss V>
LOSSRT_DEVICE typename V::Real gradient_at_target(const typename V::Gradient& gradient) {
  if constexpr (IndexedLoss<V>) return gradient.at_target;
  return 0;
}

}  // namespace lossrt::kernels::rows
