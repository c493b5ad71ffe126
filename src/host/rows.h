// The host's walk: one row at a time, at any strides, with the kernels' own formulas.
#pragma once

#include "host/compensated_sum.h"
#include "kernels/rows/record.h"
#include "kernels/rows/sums.h"

namespace lossrt::host {

template <kernels::rows::RowLoss V, class T = typename V::Element, class Real = typename V::Real>
class HostRow {
 public:
  using Params = typename V::Params;

  HostRow(const Params& params, kernels::i64 batch, kernels::i64 index)
      : row(kernels::rows::make_row<V>(params, (batch * params.rows) + index,
                                       [&] { return read_index(params, batch, index); })),
        params_(params),
        batch_(batch),
        index_(index) {}

  int target() const { return kernels::rows::target_of<V>(row); }

  // Whether an index target is one of these classes, which begin at `first_class` of all.
  bool holds_target(int first_class) const {
    return !V::is_paired(params_) && target() >= first_class &&
           target() - first_class < params_.classes;
  }

  Real logit(int of_class) const { return gather<1>(params_.logits, of_class, 1)[0]; }

  typename V::Statistics statistics() const {
    if (!row.kept) return {};
    return kernels::rows::run_rounds<V>(params_, [&]<class Sum>(Sum, const auto& context) {
      // One thread sees the whole row, so even f64 needs a second level to keep its sums short.
      constexpr i64 kBlock = 1 << 16;
      kernels::rows::InF64<Sum> whole;
      for (i64 block = 0; block < params_.classes; block += kBlock) {
        kernels::rows::LongSum<Sum> part;
        const i64 end = kernels::min<i64>(block + kBlock, params_.classes);
        for (i64 first = block; first < end; first += kChunk) {
          part.step(params_).absorb(context, chunk(first),
                                    [&](int i) { return static_cast<int>(first + i); });
        }
        whole.merge(params_, part.result(params_).template as<double>());
      }
      return whole.template as<Real>();
    });
  }

  // From the exchange's records, if it has any.
  typename V::ScoredRow score(const kernels::rows::Exchange& exchange) const {
    if constexpr (kernels::rows::SplittableLoss<V>) {
      if (exchange.part_count != 0) {
        kernels::rows::Record<V, double> whole;
        for (int part = 0; part < exchange.part_count; ++part) {
          whole.merge(params_, exchange.part<V>(row.position, part).template as<double>());
        }
        return whole.template as<Real>().score(params_, row);
      }
    }
    return kernels::rows::score_row<V>(params_, row, statistics(),
                                       row.kept && holds_target(0) ? logit(target()) : 0);
  }

  void write_gradient(const typename V::Gradient& gradient, int first_class) const {
    T* const out = params_.gradient.template row<T>(batch_, index_);
    const i64 stride = params_.gradient.class_stride;
    for (i64 first = 0; first < params_.classes; first += kChunk) {
      const auto values = row.kept ? gradient(params_, chunk(first)) : Values<kChunk>{};
      for (int i = 0; i < count_from(first); ++i) {
        out[(first + i) * stride] = kernels::round_to<T>(values[i]);
      }
    }
    if (row.kept && holds_target(first_class)) {
      out[(target() - first_class) * stride] =
          kernels::round_to<T>(kernels::rows::gradient_at_target<V>(gradient));
    }
  }

  typename V::Row row;

 private:
  using i64 = kernels::i64;
  template <int N>
  using Values = kernels::Array<Real, N>;
  static constexpr int kChunk = 16;

  int count_from(i64 first) const {
    return static_cast<int>(kernels::min<i64>(kChunk, params_.classes - first));
  }

  template <int N>
  Values<N> gather(const kernels::rows::Tensor& tensor, i64 first, int count) const {
    const T* values = tensor.row<T>(batch_, index_);
    Values<N> result{};
    for (int i = 0; i < count; ++i) {
      result[i] = kernels::widen(values[(first + i) * tensor.class_stride]);
    }
    return result;
  }

  auto chunk(i64 first) const {
    const int count = count_from(first);
    auto result = V::template chunk<kChunk>(
        params_, gather<kChunk>(params_.logits, first, count),
        [&] { return gather<kChunk>(params_.targets, first, count); },
        [&](const Real* weights) {
          Values<kChunk> values{};
          for (int i = 0; i < count; ++i) values[i] = weights[first + i];
          return values;
        });
    result.mask_from(count);
    return result;
  }

  const Params& params_;
  i64 batch_;
  i64 index_;
};

template <class Visit>
void for_each_row(const kernels::rows::Problem& problem, Visit visit) {
  for (kernels::i64 batch = 0; batch < problem.batches; ++batch) {
    for (kernels::i64 index = 0; index < problem.rows; ++index) visit(batch, index);
  }
}

template <class V, class T = typename V::Element, class Real = typename V::Real>
Real gradient_factor(const typename V::Params& params) {
  const kernels::LossParams& loss = params.loss;
  if (loss.divisor.source != kernels::Divisor::Source::kWeights) {
    return loss.gradient_factor<T>(loss.divisor.given<Real>());
  }
  const kernels::rows::DivisorRule rule = params.divisor_rule();
  CompensatedSum weight;
  for_each_row(params,
               [&](auto batch, auto index) { weight.add(rule.share_of_row<Real>(batch, index)); });
  return loss.gradient_factor<T>(static_cast<Real>(weight.value()));
}

// A shard's first step.
template <kernels::rows::SplittableLoss V>
void leave_records(const typename V::Params& params, const kernels::rows::Exchange& exchange) {
  for_each_row(params, [&](auto batch, auto index) {
    const HostRow<V> host_row(params, batch, index);
    const auto target_logit = host_row.row.kept && host_row.holds_target(exchange.first_class)
                                  ? host_row.logit(host_row.target() - exchange.first_class)
                                  : kernels::not_a_number<typename V::Real>();
    exchange.leave(
        params, host_row.row.position,
        kernels::rows::Record<V>::of(host_row.statistics(), target_logit, exchange.first_class));
  });
}

// Writes all but the scalar loss, whose sum it returns.
template <kernels::rows::RowLoss V>
kernels::Total score_rows(const typename V::Params& params,
                          const kernels::rows::Exchange& exchange = {}) {
  const bool has_gradient = params.gradient.data != nullptr;
  const typename V::Real factor = has_gradient ? gradient_factor<V>(params) : 0;
  CompensatedSum loss;
  CompensatedSum weight;
  for_each_row(params, [&](auto batch, auto index) {
    const HostRow<V> host_row(params, batch, index);
    const typename V::ScoredRow scored = host_row.score(exchange);
    loss.add(scored.write_outputs());
    weight.add(host_row.row.share);
    if (has_gradient) host_row.write_gradient(scored.gradient(factor), exchange.first_class);
  });
  return {loss.value(), weight.value()};
}

}  // namespace lossrt::host
