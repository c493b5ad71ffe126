// The pointwise losses. Each is a functor from an element to a value and a slope, and
// may have a `target_slope`, which is d value / d target. One may have a quicker functor `Usual`
// too, for the options of which `is_usual` is true.
#pragma once

#include "kernels/hardware/arithmetic.h"

namespace lossrt::kernels::pointwise {

// X(name, Functor, lossrt_loss value), in the order of the values.
#define LOSSRT_POINTWISE_LOSSES(X)                               \
  X(smooth_l1, Regression<SmoothL1>, LOSSRT_LOSS_SMOOTH_L1)      \
  X(huber, Regression<Huber>, LOSSRT_LOSS_HUBER)                 \
  X(mse, Regression<Mse>, LOSSRT_LOSS_MSE)                       \
  X(l1, Regression<L1>, LOSSRT_LOSS_L1)                          \
  X(bce_with_logits, BceWithLogits, LOSSRT_LOSS_BCE_WITH_LOGITS) \
  X(sigmoid_focal, SigmoidFocal, LOSSRT_LOSS_SIGMOID_FOCAL)

struct Options {
  Constant beta{};
  Constant inverse_beta{};
  Constant delta{};
  Constant alpha_of_positives{};
  Constant alpha_of_negatives{};
  Constant gamma{};
  Constant offset{};          // a margin, or what keeps a rate or a variance from 0
  bool is_logarithm = false;  // Poisson NLL's input, or KL div's target
  bool is_full = false;
};

template <class Real>
struct Element {
  Real input;
  Real target;
  Real pos_weight;
  Real auxiliary{};
};

// A forward pass drops the slope, and the compiler then drops its arithmetic.
template <class Real>
struct Point {
  Real value;
  Real slope;  // d value / d input
  // Only the rare losses give these here.
  Real target_slope{};
  Real auxiliary_slope{};
};

// A function of input - target, whose slope by the target is therefore the negated one.
template <class OfDifference>
struct Regression {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
    return OfDifference::at(options, element.input - element.target);
  }
};

template <class Loss>
constexpr bool kIsRegression = false;
template <class OfDifference>
constexpr bool kIsRegression<Regression<OfDifference>> = true;

// 0 at 0, and NaN at NaN.
template <class Real>
LOSSRT_DEVICE Real sign(Real x) {
  return choose(x > 0, Real{1}, choose(x < 0, Real{-1}, x));
}

struct SmoothL1 {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Real difference) {
    const Real beta = options.beta.as<Real>();
    const auto is_near = abs(difference) < beta;
    const Real slope = difference * options.inverse_beta.as<Real>();
    return {choose(is_near, Real{0.5} * slope * difference,
                   multiply_add(Real{-0.5}, beta, abs(difference))),
            choose(is_near, slope, sign(difference))};
  }
};

struct Huber {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Real difference) {
    const Real size = smaller_or_nan(options.delta.as<Real>(), abs(difference));
    return {size * multiply_add(Real{-0.5}, size, abs(difference)),
            choose(difference < 0, -size, size)};
  }
};

struct Mse {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& /*options*/, Real difference) {
    return {difference * difference, 2 * difference};
  }
};

struct L1 {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& /*options*/, Real difference) {
    return {abs(difference), sign(difference)};
  }
};

// The two classes of a logit, as the likelier one and the other, each with its share of the target.
// Nothing then forms 1 - p, and no exponential overflows.
template <class Real>
struct TwoClasses {
  LOSSRT_DEVICE TwoClasses(Real logit, Real positive, Real negative)
      : sign(choose(logit < 0, Real{-1}, Real{1})),
        margin(abs(logit)),
        odds(exp2(margin * static_cast<Real>(-kLog2E))),
        probability(reciprocal(1 + odds)),
        likelier(choose(logit < 0, negative, positive)),
        other(choose(logit < 0, positive, negative)) {}

  LOSSRT_DEVICE Real cross_entropy(Real scale = 1) const {
    return multiply_add(scale * (likelier + other), log1p(odds), weigh(scale * other, margin));
  }
  // The cross entropy's slope is this times sign * probability.
  LOSSRT_DEVICE Real excess() const { return multiply_add(-likelier, odds, other); }

  Real sign;
  Real margin;
  Real odds;         // of the other class
  Real probability;  // of the likelier class
  Real likelier;
  Real other;
};

struct BceWithLogits {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& /*options*/, Element<Real> element) {
    const TwoClasses<Real> two(element.input, element.pos_weight * element.target,
                               1 - element.target);
    return {two.cross_entropy(), two.sign * two.probability * two.excess()};
  }

  // pos_weight * softplus(-x) - softplus(x)
  template <class Real>
  static LOSSRT_DEVICE Real target_slope(const Options& /*options*/, Element<Real> element) {
    const TwoClasses<Real> two(element.input, 1, 1);
    return multiply_add(
        element.pos_weight - 1, log1p(two.odds),
        weigh(choose(element.input < 0, element.pos_weight, Real{1}), -element.input));
  }
};

struct SigmoidFocal {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
    return with_power(options, element, [&](Real miss, Real probability) {
      return power(larger(smallest_normal<Real>(), miss) * probability, options.gamma.as<Real>());
    });
  }

  // A square spares two of the five special functions, which otherwise bound a 16-bit run.
  static LOSSRT_DEVICE bool is_usual(const Options& options) { return options.gamma.as_f64 == 2; }
  struct Usual {
    template <class Real>
    static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
      return with_power(options, element, [](Real miss, Real probability) {
        return (miss * probability) * (miss * probability);
      });
    }
  };

  template <class Real, class Power>
  static LOSSRT_DEVICE Point<Real> with_power(const Options& options, Element<Real> element,
                                              Power to_gamma) {
    const Real negative = 1 - element.target;
    const TwoClasses<Real> two(element.input, element.target, negative);
    const Real gamma = options.gamma.as<Real>();
    const Real alpha = multiply_add(options.alpha_of_positives.as<Real>(), element.target,
                                    options.alpha_of_negatives.as<Real>() * negative);
    // The chance of a miss, over `probability`. Where it underflows, so does the cross entropy.
    const Real miss = multiply_add(two.likelier, two.odds, two.other);
    const Real factor = alpha * to_gamma(miss, two.probability);
    const Real value = two.cross_entropy(factor);
    // The slope of log(factor), likewise over sign * probability.
    const Real growth = gamma * (two.other - two.likelier) *
                        (two.odds * reciprocal(larger(smallest_normal<Real>(), miss)));
    return {value,
            two.sign * two.probability * multiply_add(factor, two.excess(), weigh(growth, value))};
  }

  // Here the miss's power multiplies the logit, so it matters long after the miss has underflowed.
  // The miss's two parts, likelier * odds and other, are therefore kept as logarithms.
  template <class Real>
  static LOSSRT_DEVICE Real target_slope(const Options& options, Element<Real> element) {
    const Real negative = 1 - element.target;
    const TwoClasses<Real> two(element.input, element.target, negative);
    const Real log_odds = origin_of(two.margin * static_cast<Real>(-kLog2E));
    const Real log_unlucky = log2(two.likelier) + log_odds;
    const Real log_other = log2_of_any(two.other);
    const Real log_larger = larger(log_unlucky, log_other);
    const Real lesser = exp2(-abs(log_unlucky - log_other));  // relative to the larger part
    const Real log_miss = log_larger + log2((1 + lesser) * two.probability);

    // The cross entropy, log1p(odds) + other * margin, over the miss's two parts.
    const Real of_odds = choose(two.odds < 0x1p-60F, Real{1}, log1p(two.odds) / two.odds);
    const Real per_miss =
        multiply_add(of_odds, exp2(log_odds - log_larger),
                     weigh(choose(log_other < log_unlucky, lesser, Real{1}), two.margin)) /
        (1 + lesser);
    const Real gamma = options.gamma.as<Real>();
    const Real of_positives = options.alpha_of_positives.as<Real>();
    const Real of_negatives = options.alpha_of_negatives.as<Real>();
    const Real alpha = multiply_add(of_positives, element.target, of_negatives * negative);
    const Real inner = -two.sign * (weigh(gamma * (1 - two.odds), per_miss) + two.margin);
    return weigh(exp2(gamma * log_miss),
                 weigh(of_positives - of_negatives, two.cross_entropy()) + weigh(alpha, inner));
  }
};

}  // namespace lossrt::kernels::pointwise
