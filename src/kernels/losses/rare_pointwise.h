// The pointwise losses that get one general kernel each. A functor's Point has all its slopes.
#pragma once

#include "kernels/losses/pointwise.h"

namespace lossrt::kernels::pointwise {

// It goes on from LOSSRT_POINTWISE_LOSSES.
#define LOSSRT_RARE_POINTWISE_LOSSES(X)                           \
  X(bce, Bce, LOSSRT_LOSS_BCE)                                    \
  X(kl_div, KlDiv, LOSSRT_LOSS_KL_DIV)                            \
  X(poisson_nll, PoissonNll, LOSSRT_LOSS_POISSON_NLL)             \
  X(gaussian_nll, GaussianNll, LOSSRT_LOSS_GAUSSIAN_NLL)          \
  X(soft_margin, SoftMargin, LOSSRT_LOSS_SOFT_MARGIN)             \
  X(hinge_embedding, HingeEmbedding, LOSSRT_LOSS_HINGE_EMBEDDING) \
  X(margin_ranking, MarginRanking, LOSSRT_LOSS_MARGIN_RANKING)

template <bool kAuxiliary>
struct Rare {
  static constexpr bool kTakesAuxiliary = kAuxiliary;
};

template <class Loss>
constexpr bool kIsRare = requires { Loss::kTakesAuxiliary; };
template <class Loss>
constexpr bool kHasAuxiliary = requires { requires Loss::kTakesAuxiliary; };

constexpr f64 kHalfLogTwoPi = 0.9189385332046728;

struct Bce : Rare<false> {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& /*options*/, Element<Real> element) {
    const Real x = element.input;
    const Real t = element.target;
    // At most one of the two logarithms is of a number near 1.
    const Real near = small_log1p(-smaller_or_nan(x, 1 - x));
    const auto ln_2 = static_cast<Real>(kLn2);
    const Real log_yes = choose(1 - x < kLog1pSeriesLimit, near, log2_of_any(x) * ln_2);
    const Real log_no = choose(x < kLog1pSeriesLimit, near, log2(1 - x) * ln_2);
    const Real of_yes = smaller_or_nan(Real{100}, -log_yes);
    const Real of_no = smaller_or_nan(Real{100}, -log_no);
    const Real nan = not_a_number<Real>();
    const Real fault = choose(larger(-t, t - 1) > 0, nan, Real{0});
    return {multiply_add(t, of_yes, (1 - t) * of_no) + fault,
            (x - t) * reciprocal(larger(static_cast<Real>(1e-12), x * (1 - x))), of_yes - of_no};
  }
};

struct KlDiv : Rare<false> {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
    const Real t = element.target;
    const Real probability = options.is_logarithm ? exp(t) : t;
    const Real gap = (options.is_logarithm ? t : log(t, t - 1)) - element.input;
    return {weigh(probability, gap), -probability,
            options.is_logarithm ? weigh(probability, gap + 1) : gap + 1};
  }
};

struct PoissonNll : Rare<false> {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
    const Real x = element.input;
    const Real t = element.target;
    Point<Real> point;
    if (options.is_logarithm) {
      const Real rate = exp(x);
      point = {multiply_add(-t, x, rate), rate - t, -x};
    } else {
      const Real offset = options.offset.as<Real>();
      const Real log_rate = log(x + offset, (x - 1) + offset);
      point = {multiply_add(-t, log_rate, x), 1 - (t / (x + offset)), -log_rate};
    }
    if (!options.is_full) return point;
    const Real log_count = log(t, t - 1);
    const Real stirling =
        multiply_add(t + Real{0.5}, log_count, static_cast<Real>(kHalfLogTwoPi) - t);
    point.value += choose(t > 1, stirling, Real{0});
    point.target_slope += choose(t > 1, multiply_add(Real{0.5}, reciprocal(t), log_count), Real{0});
    return point;
  }
};

struct GaussianNll : Rare<true> {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
    const Real given = element.auxiliary;
    const Real variance = choose(given < 0, Real{not_a_number<Real>()},
                                 -smaller_or_nan(-options.offset.as<Real>(), -given));
    const Real difference = element.input - element.target;
    const Real precision = 1 / variance;
    const Real slope = difference * precision;
    const Real twice = multiply_add(slope, difference, log(variance, variance - 1));
    return {multiply_add(Real{0.5}, twice, static_cast<Real>(options.is_full ? kHalfLogTwoPi : 0)),
            slope, -slope, Real{0.5} * multiply_add(-slope, slope, precision)};
  }
};

struct SoftMargin : Rare<false> {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
    const Point<Real> of_product =
        BceWithLogits::at(options, Element<Real>{element.input * element.target, 1, 1});
    return {of_product.value, of_product.slope * element.target, of_product.slope * element.input};
  }
};

// max(0, x) and its slope, which is 1 at 0. NaN stays.
template <class Real>
LOSSRT_DEVICE Point<Real> hinge(Real x) {
  return {choose(x < 0, Real{0}, x), choose(x < 0, Real{0}, Real{1})};
}

struct HingeEmbedding : Rare<false> {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
    const Real pulls = choose(element.target == -1, Real{0}, Real{1});
    const Real pushes = choose(element.target == 1, Real{0}, Real{1});
    const Point<Real> apart = hinge(options.offset.as<Real>() - element.input);
    return {weigh(pulls, element.input) + weigh(pushes, apart.value),
            pulls - (pushes * apart.slope)};
  }
};

struct MarginRanking : Rare<true> {
  template <class Real>
  static LOSSRT_DEVICE Point<Real> at(const Options& options, Element<Real> element) {
    const Real lead = element.input - element.target;
    const Point<Real> point = hinge(options.offset.as<Real>() - (element.auxiliary * lead));
    const Real slope = point.slope * element.auxiliary;
    return {point.value, -slope, slope, weigh(point.slope, -lead)};
  }
};

}  // namespace lossrt::kernels::pointwise
