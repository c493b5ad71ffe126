// The arguments of a pointwise run, and all that happens to a few neighbouring elements.
#pragma once

#include "kernels/pointwise/losses.h"
#include "kernels/totals.h"

namespace lossrt::kernels::pointwise {

struct Matrix {
  u8* data;
  i64 row_stride;  // in elements

  template <class T>
  LOSSRT_DEVICE T* at(i64 row, i64 column) const {
    return reinterpret_cast<T*>(data) + (row * row_stride) + column;
  }
};

struct Params {
  Matrix input;
  Matrix targets;
  Matrix gradient;  // null data in the forward pass
  i64 rows;
  i64 columns;
  Options options;
  LossParams loss;
};

// Writes the outputs of N elements from (row, column) on, and returns the sum of their losses.
// `factor` is LossParams::gradient_factor.
template <class Loss, class T, int N, class Real = RealOf<T>>
LOSSRT_DEVICE Real score_elements(const Params& params, i64 row, i64 column, Pack<T, N> input,
                                  Pack<T, N> targets, Real factor) {
  const auto x = unpack(input);
  const auto t = unpack(targets);
  Array<Real, N> values;
  Array<Real, N> slopes;
  LOSSRT_UNROLL
  for (int i = 0; i < N; ++i) {
    const Point<Real> point = Loss::at(params.options, x[i], t[i]);
    values[i] = point.value;
    slopes[i] = point.slope * factor;
  }
  const i64 position = (row * params.columns) + column;
  if (params.loss.unreduced != nullptr) params.loss.store_unreduced<T>(position, values);
  if (params.gradient.data != nullptr) {
    if (params.loss.upstreams != nullptr) {
      const auto upstreams = params.loss.load<T, N>(params.loss.upstreams, position);
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) slopes[i] *= upstreams[i];
    }
    store_pack(params.gradient.at<T>(row, column), pack<T>(slopes));
  }
  return sum(values);
}

}  // namespace lossrt::kernels::pointwise
