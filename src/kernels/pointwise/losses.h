// The pointwise losses. Each is a functor from an input and a target to a value and a slope.
#pragma once

#include "kernels/arithmetic.h"

namespace lossrt::kernels::pointwise {

// X(name, Functor, lossrt_loss value)
#define LOSSRT_POINTWISE_LOSSES(X) X(smooth_l1, SmoothL1, LOSSRT_LOSS_SMOOTH_L1)

struct Options {
  Constant beta;
  Constant inverse_beta;
};

template <class Real>
struct Point {
  Real value;
  Real slope;  // d value / d input
};

// 0 at 0, and NaN at NaN.
template <class Real>
LOSSRT_DEVICE Real sign(Real x) {
  if (x > 0) return 1;
  return x < 0 ? -1 : x;
}

struct SmoothL1 {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Real input, Real target) {
    const Real difference = input - target;
    const Real beta = options.beta.as<Real>();
    if (abs(difference) < beta) {
      const Real slope = difference * options.inverse_beta.as<Real>();
      return {Real{0.5} * slope * difference, slope};
    }
    return {multiply_add(Real{-0.5}, beta, abs(difference)), sign(difference)};
  }
};

}  // namespace lossrt::kernels::pointwise
