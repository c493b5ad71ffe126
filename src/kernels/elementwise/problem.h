// The arguments of a pointwise run, and all that happens to a few of its elements.
#pragma once

#include "kernels/losses/rare_pointwise.h"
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
  Matrix auxiliary;
  Matrix auxiliary_gradient;
  int loss_index;  // in the two lists of losses, for the host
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

// N elements of one row, from a column on.
template <int N, class Spacing>
struct Unit {
  i64 row;
  i64 column;

  template <class T>
  LOSSRT_DEVICE Pack<T, N> load(const Matrix& matrix) const {
    return Spacing::template load<N>(matrix.at<T>(row, column));
  }
  template <class T>
  LOSSRT_DEVICE void store(const Matrix& matrix, const Array<RealOf<T>, N>& values) const {
    Spacing::store(matrix.at<T>(row, column), pack<T>(values));
  }
};

template <class T, int N, class Spacing, class Real = RealOf<T>>
LOSSRT_DEVICE Array<Real, N> load_weights(const Params& params, Unit<N, Spacing> unit) {
  if (params.weights.data == nullptr) return repeated<N>(Real{1});
  if (sizeof(T) == 2 && params.weights_in_input_type) {
    return unpack(unit.template load<T>(params.weights));
  }
  return unpack(unit.template load<Real>(params.weights));
}

template <class Real, int N, class Spacing>
LOSSRT_DEVICE Array<Real, N> load_pos_weights(const Params& params, Unit<N, Spacing> unit) {
  if (params.pos_weights.data == nullptr) return repeated<N>(Real{1});
  if (params.one_pos_weight) return repeated<N>(*params.pos_weights.at<Real>(0, 0));
  unit.row = 0;
  return unpack(unit.template load<Real>(params.pos_weights));
}

// A unit of each tensor that a loss takes.
template <class T, int N>
struct Inputs {
  Pack<T, N> input, targets, auxiliary;

  template <class Loss, class Spacing>
  LOSSRT_DEVICE void load(const Params& params, Unit<N, Spacing> unit) {
    input = unit.template load<T>(params.input);
    targets = unit.template load<T>(params.targets);
    if constexpr (kHasAuxiliary<Loss>) auxiliary = unit.template load<T>(params.auxiliary);
  }
};

// Writes a unit's outputs, and returns the sum of its losses. `factor` is
// LossParams::gradient_factor. Without kExtras, the run must have none.
template <class Variant, bool kExtras, class T, int N, class Spacing, class Real = RealOf<T>>
LOSSRT_DEVICE Real score_elements(const Params& params, Unit<N, Spacing> unit,
                                  const Inputs<T, N>& inputs, Real factor) {
  using Loss = typename Variant::Loss;
  const auto ones = repeated<N>(Real{1});
  const auto weights = kExtras ? load_weights<T>(params, unit) : ones;
  const auto pos_weights = kExtras && !kIsRare<Loss> ? load_pos_weights<Real>(params, unit) : ones;
  const auto x = unpack(inputs.input);
  const auto t = unpack(inputs.targets);
  const auto auxiliary = kHasAuxiliary<Loss> ? unpack(inputs.auxiliary) : ones;
  Array<Point<Real>, N> points;
  const auto evaluate = [&](auto loss) {
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) {
      points[i] = loss.at(params.options, Element<Real>{x[i], t[i], pos_weights[i], auxiliary[i]});
    }
  };
  if constexpr (requires { typename Loss::Usual; }) {
    Loss::is_usual(params.options) ? evaluate(typename Loss::Usual{}) : evaluate(Loss{});
  } else {
    evaluate(Loss{});
  }
  Array<Real, N> values;
  LOSSRT_UNROLL
  for (int i = 0; i < N; ++i) values[i] = weigh(weights[i], points[i].value);
  const i64 position = (unit.row * params.columns) + unit.column;
  if (params.loss.unreduced != nullptr) {
    params.loss.store_unreduced<T, N, Spacing>(position, values);
  }
  if (!Variant::kGradient || (kIsRare<Loss> && params.gradient.data == nullptr)) return sum(values);

  Array<Real, N> slopes;
  const auto write = [&](const Matrix& gradient, auto slope_of) {
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) slopes[i] = slope_of(i) * factor;
    if (params.loss.upstreams != nullptr) {
      const auto upstreams = params.loss.load<T, N, Spacing>(params.loss.upstreams, position);
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) slopes[i] *= upstreams[i];
    }
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) slopes[i] = weigh(weights[i], slopes[i]);
    unit.template store<T>(gradient, slopes);
  };
  write(params.gradient, [&](int i) { return points[i].slope; });
  if (kExtras && params.targets_gradient.data != nullptr) {
    if constexpr (kIsRegression<Loss>) {
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) slopes[i] = -slopes[i];
      unit.template store<T>(params.targets_gradient, slopes);
    } else if constexpr (kIsRare<Loss>) {
      write(params.targets_gradient, [&](int i) { return points[i].target_slope; });
    } else if constexpr (N == 1) {
      // For a whole vector it would make every run spill, so plans ask for one at a time.
      write(params.targets_gradient, [&](int) {
        return Loss::target_slope(params.options, Element<Real>{x[0], t[0], pos_weights[0]});
      });
    }
  }
  if (kHasAuxiliary<Loss> && params.auxiliary_gradient.data != nullptr) {
    write(params.auxiliary_gradient, [&](int i) { return points[i].auxiliary_slope; });
  }
  return sum(values);
}

}  // namespace lossrt::kernels::pointwise
