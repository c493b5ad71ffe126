// The arguments of a pointwise run, and all that happens to a few neighbouring elements.
#pragma once

#include "kernels/losses/pointwise.h"
#include "kernels/totals.h"

namespace lossrt::kernels::pointwise {

struct Matrix {
  u8* data;        // null if the run lacks this operand
  i64 row_stride;  // in elements; 0 repeats one row

  template <class T>
  LOSSRT_DEVICE T* at(i64 row, i64 column) const {
    return reinterpret_cast<T*>(data) + (row * row_stride) + column;
  }
};

struct Params {
  Matrix input;
  Matrix targets;
  Matrix gradient;
  i64 rows;
  i64 columns;
  LossParams loss;
  Options options;

  // The extras, which most runs lack.
  Matrix weights;
  Matrix pos_weights;
  Matrix targets_gradient;
  bool weights_in_input_type;
  bool one_pos_weight;
};

// What one kernel computes.
template <class LossFunctor, class T, bool kWithGradient>
struct Variant {
  using Loss = LossFunctor;
  using Element = T;
  static constexpr bool kGradient = kWithGradient;
};

template <int N, class Real>
LOSSRT_DEVICE Array<Real, N> repeated(Real value) {
  Array<Real, N> values;
  LOSSRT_UNROLL
  for (int i = 0; i < N; ++i) values[i] = value;
  return values;
}

template <class T, int N, class Real = RealOf<T>>
LOSSRT_DEVICE Array<Real, N> load_weights(const Params& params, i64 row, i64 column) {
  if (params.weights.data == nullptr) return repeated<N>(Real{1});
  if (sizeof(T) == 2 && params.weights_in_input_type) {
    return unpack(load_pack<N>(params.weights.at<T>(row, column)));
  }
  return unpack(load_pack<N>(params.weights.at<Real>(row, column)));
}

template <class Real, int N>
LOSSRT_DEVICE Array<Real, N> load_pos_weights(const Params& params, i64 column) {
  if (params.pos_weights.data == nullptr) return repeated<N>(Real{1});
  if (params.one_pos_weight) return repeated<N>(*params.pos_weights.at<Real>(0, 0));
  return unpack(load_pack<N>(params.pos_weights.at<Real>(0, column)));
}

// Writes the outputs of N elements from (row, column) on, and returns the sum of their losses.
// `factor` is LossParams::gradient_factor. Without kExtras, the run must have none.
template <class Variant, bool kExtras, class T, int N, class Real = RealOf<T>>
LOSSRT_DEVICE Real score_elements(const Params& params, i64 row, i64 column, Pack<T, N> input,
                                  Pack<T, N> targets, Real factor) {
  const auto ones = repeated<N>(Real{1});
  const auto weights = kExtras ? load_weights<T, N>(params, row, column) : ones;
  const auto pos_weights = kExtras ? load_pos_weights<Real, N>(params, column) : ones;
  const auto x = unpack(input);
  const auto t = unpack(targets);
  Array<Real, N> values;
  Array<Real, N> slopes;
  LOSSRT_UNROLL
  for (int i = 0; i < N; ++i) {
    const auto point = Variant::Loss::at(params.options, Element<Real>{x[i], t[i], pos_weights[i]});
    values[i] = weigh(weights[i], point.value);
    slopes[i] = point.slope;
  }
  const i64 position = (row * params.columns) + column;
  if (params.loss.unreduced != nullptr) params.loss.store_unreduced<T>(position, values);
  if constexpr (Variant::kGradient) {
    // Turns `slopes` into a gradient.
    const auto weigh_slopes = [&] {
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) slopes[i] *= factor;
      if (params.loss.upstreams != nullptr) {
        const auto upstreams = params.loss.load<T, N>(params.loss.upstreams, position);
        LOSSRT_UNROLL
        for (int i = 0; i < N; ++i) slopes[i] *= upstreams[i];
      }
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) slopes[i] = weigh(weights[i], slopes[i]);
    };
    weigh_slopes();
    store_pack(params.gradient.at<T>(row, column), pack<T>(slopes));
    // A target_slope for a whole vector would make every run spill, so plans ask for one at a time.
    constexpr bool kNegates = kIsRegression<typename Variant::Loss>;
    if (kExtras && (kNegates || N == 1) && params.targets_gradient.data != nullptr) {
      if constexpr (kNegates) {
        LOSSRT_UNROLL
        for (int i = 0; i < N; ++i) slopes[i] = -slopes[i];
      } else {
        slopes[0] =
            Variant::Loss::target_slope(params.options, Element<Real>{x[0], t[0], pos_weights[0]});
        weigh_slopes();
      }
      store_pack(params.targets_gradient.at<T>(row, column), pack<T>(slopes));
    }
  }
  return sum(values);
}

}  // namespace lossrt::kernels::pointwise
