// The pointwise losses on the CPU: one element at a time, with the kernels' own formulas.
#pragma once

#include "host/compensated_sum.h"
#include "kernels/elementwise/problem.h"

namespace lossrt::host {

// Writes the unreduced loss and the gradient, and returns the sum.
template <class Variant, class T = Variant::Element>
kernels::Total score_all(const kernels::pointwise::Params& params) {
  using namespace kernels;
  using Real = RealOf<T>;
  const Real factor = params.loss.gradient_factor<T>(params.loss.divisor.given<Real>());
  CompensatedSum loss;
  for (i64 row = 0; row < params.rows; ++row) {
    for (i64 column = 0; column < params.columns; ++column) {
      loss.add(pointwise::score_elements<Variant, true>(
          params, row, column, load_pack<1>(params.input.at<T>(row, column)),
          load_pack<1>(params.targets.at<T>(row, column)), factor));
    }
  }
  return {loss.value(), 0};
}

}  // namespace lossrt::host
