// What a part of a row tells the other parts, be they blocks, chunks or shards on other GPUs.
#pragma once

#include "kernels/rows/row_loss.h"

namespace lossrt::kernels::rows {

// Its layout is the same in all of a loss's variants of one arithmetic type. It merges like a Sum.
template <SplittableLoss V, class Real = typename V::Real>
struct alignas(kVectorBytes) Record {
  using Params = typename V::Params;
  using Statistics = decltype(typename V::Statistics{}.template as<Real>());

  Statistics statistics;
  // NaN unless the part holds the target. A gradient in place may have replaced it by the time that
  // it is needed.
  Real target_logit = not_a_number<Real>();

  // `statistics` count classes from `first_class`.
  static LOSSRT_DEVICE Record of(Statistics statistics, Real target_logit, i32 first_class) {
    statistics.count_classes_from(first_class);
    return {statistics, target_logit};
  }

  LOSSRT_DEVICE void merge(const Params& params, const Record& other) {
    statistics.merge(params, other.statistics);
    take_target(other);
  }

  LOSSRT_DEVICE void align(const Params& params, int lanes) { statistics.align(params, lanes); }

  LOSSRT_DEVICE void add(const Record& other) {
    statistics.add(other.statistics);
    take_target(other);
  }

  template <class To = Real, class Convert>
  LOSSRT_DEVICE Record<V, To> map(Convert convert) const {
    return {statistics.template map<To>(convert), static_cast<To>(convert(target_logit))};
  }

  template <class To = Real>
  LOSSRT_DEVICE Record<V, To> as() const {
    return map<To>([](auto field) { return field; });
  }

  // Once all parts are merged. If none held the target, the row is NaN.
  LOSSRT_DEVICE typename V::ScoredRow score(const Params& params,
                                            const typename V::Row& row) const {
    Statistics whole = statistics;
    if (!V::is_paired(params) && is_nan(target_logit)) whole.make_nan();
    return score_row<V>(params, row, whole, target_logit);
  }

 private:
  LOSSRT_DEVICE void take_target(const Record& other) {
    if (is_nan(target_logit)) target_logit = other.target_logit;
  }
};

// One step of a run whose rows come in parts.
struct Exchange {
  // Part p of row r is at r * row_stride + p * part_stride. Null in the step that reads the logits.
  const void* parts;
  i64 row_stride;
  i64 part_stride;
  i32 part_count;
  i32 first_class;  // of this shard
  // Where this step leaves its records, if it is not the last.
  void* records;
  bool accumulate;

  template <class V>
  LOSSRT_DEVICE Record<V> part(i64 position, int index) const {
    return static_cast<const Record<V>*>(parts)[(position * row_stride) + (index * part_stride)]
        .as();
  }

  template <class V>
  LOSSRT_DEVICE void leave(const typename V::Params& params, i64 index, Record<V> record) const {
    Record<V>& place = static_cast<Record<V>*>(records)[index];
    if (accumulate) record.merge(params, place.as());
    place = record;
  }
};

}  // namespace lossrt::kernels::rows
