// One row at a time, at any strides, with the kernels' own formulas.
#include "host/cross_entropy.h"

#include "host/compensated_sum.h"
#include "kernels/cross_entropy/row.h"

namespace lossrt::host {
namespace {

using namespace kernels;
using namespace kernels::cross_entropy;

constexpr int kChunk = 16;

template <class V, class T = typename V::Element, class Real = typename V::Real>
class HostRow {
 public:
  HostRow(const Params& params, i64 batch, i64 index)
      : params_(params),
        batch_(batch),
        index_(index),
        row_(params, (batch * params.rows) + index,
             [&] { return read_index(params, batch, index); }) {}

  Total score(Real factor) const {
    const Real target_logit = row_.kept ? gather<1>(params_.logits, row_.target, 1)[0] : 0;
    const ScoredRow<V> scored(params_, row_, row_.kept ? statistics() : Statistics<V>{},
                              target_logit);
    const Real loss = scored.write_outputs();
    if (params_.gradient.data != nullptr) write_gradient(scored.gradient(factor));
    return {loss, row_.share};
  }

 private:
  template <int N>
  Array<Real, N> gather(const Tensor& tensor, i64 first, int count) const {
    const T* values = tensor.row<T>(batch_, index_);
    Array<Real, N> result{};
    for (int i = 0; i < count; ++i) result[i] = widen(values[(first + i) * tensor.class_stride]);
    return result;
  }

  Chunk<Real, kChunk> chunk(i64 first, int count) const {
    auto result = make_chunk<V, kChunk>(
        params_, gather<kChunk>(params_.logits, first, count),
        [&] { return gather<kChunk>(params_.targets, first, count); },
        [&] {
          Array<Real, kChunk> weights{};
          for (int i = 0; i < count; ++i) {
            weights[i] = static_cast<const Real*>(params_.class_weights)[first + i];
          }
          return weights;
        });
    result.mask_from(count);
    return result;
  }

  int count_from(i64 first) const {
    return static_cast<int>(min<i64>(kChunk, params_.classes - first));
  }

  Statistics<V> statistics() const {
    // One thread sees the whole row, so even f64 needs a second level to keep its sums short.
    constexpr i64 kBlock = 1 << 16;
    Statistics<V, f64> whole;
    for (i64 block = 0; block < params_.classes; block += kBlock) {
      LongStatistics<V> part;
      for (i64 first = block; first < min<i64>(block + kBlock, params_.classes); first += kChunk) {
        part.step(params_).absorb(params_, chunk(first, count_from(first)),
                                  [&](int i) { return static_cast<i32>(first + i); });
      }
      whole.merge(params_, part.result(params_).template as<f64>());
    }
    return whole.template as<Real>();
  }

  void write_gradient(const RowGradient<V>& gradient) const {
    T* const out = params_.gradient.template row<T>(batch_, index_);
    const i64 stride = params_.gradient.class_stride;
    for (i64 first = 0; first < params_.classes; first += kChunk) {
      const int count = count_from(first);
      const auto values =
          row_.kept ? gradient(params_, chunk(first, count)) : Array<Real, kChunk>{};
      for (int i = 0; i < count; ++i) out[(first + i) * stride] = narrow<T>(values[i]);
    }
    if (row_.kept && !V::has(params_, kSoftTargets)) {
      out[row_.target * stride] = narrow<T>(gradient.at_target);
    }
  }

  const Params& params_;
  i64 batch_;
  i64 index_;
  Row<V> row_;
};

template <class Visit>
void for_each_row(const Params& params, Visit visit) {
  for (i64 batch = 0; batch < params.batches; ++batch) {
    for (i64 index = 0; index < params.rows; ++index) visit(batch, index);
  }
}

template <class T, class Real = RealOf<T>>
Real gradient_factor(const Params& params) {
  if (params.loss.divisor.source != Divisor::Source::kWeights) {
    return params.loss.gradient_factor<T>(params.loss.divisor.given<Real>());
  }
  CompensatedSum weight;
  for_each_row(params, [&](i64 batch, i64 index) {
    weight.add(divisor_share<Real>(params, read_index(params, batch, index)));
  });
  return params.loss.gradient_factor<T>(static_cast<Real>(weight.value()));
}

}  // namespace

Total cross_entropy(Dtype dtype, const Params& params) {
  return with_element_type(dtype, [&]<class T>(T) {
    const RealOf<T> factor = params.gradient.data != nullptr ? gradient_factor<T>(params) : 0;
    CompensatedSum loss;
    CompensatedSum weight;
    for_each_row(params, [&](i64 batch, i64 index) {
      const Total row = HostRow<Variant<T, kGeneral>>(params, batch, index).score(factor);
      loss.add(row.loss);
      weight.add(row.weight);
    });
    return Total{loss.value(), weight.value()};
  });
}

}  // namespace lossrt::host
