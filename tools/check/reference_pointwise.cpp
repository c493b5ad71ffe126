// The pointwise losses from their definitions.
#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "check/reference.h"

namespace lossrt::check {
namespace {

template <typename Wide>
struct Formulas {
  struct Point {
    Wide value;
    Wide slope;
  };

  const lossrt_pointwise_desc& desc;
  Wide x;
  Wide t;
  Wide pos_weight;
  Wide d = x - t;

  static Wide sign(Wide of) { return of == 0 ? 0 : std::copysign(Wide{1}, of); }

  [[nodiscard]] Point smooth_l1() const {
    if (std::abs(d) < desc.beta) return {d * d / (2 * desc.beta), d / desc.beta};
    return {std::abs(d) - desc.beta / 2, sign(d)};
  }

  [[nodiscard]] Point huber() const {
    if (std::abs(d) < desc.delta) return {d * d / 2, d};
    return {desc.delta * (std::abs(d) - desc.delta / 2), desc.delta * sign(d)};
  }

  [[nodiscard]] Point mse() const { return {d * d, 2 * d}; }

  [[nodiscard]] Point l1() const { return {std::abs(d), sign(d)}; }

  // 1 - sigmoid(x) is always taken as sigmoid(-x), which does not cancel.
  static Wide sigmoid(Wide of) { return 1 / (1 + std::exp(-of)); }
  static Wide log_sigmoid(Wide of) {
    return std::min<Wide>(of, 0) - std::log1p(std::exp(-std::abs(of)));
  }

  [[nodiscard]] Point bce_with_logits() const {
    return {weigh(pos_weight * t, -log_sigmoid(x)) + weigh(1 - t, -log_sigmoid(-x)),
            (1 - t) * sigmoid(x) - pos_weight * t * sigmoid(-x)};
  }

  [[nodiscard]] Point sigmoid_focal() const {
    const Wide miss = sigmoid(x) * (1 - t) + sigmoid(-x) * t;
    if (miss == 0) return {0, 0};
    const Wide balance = desc.alpha < 0 ? 1 : desc.alpha * t + (1 - desc.alpha) * (1 - t);
    const Wide factor = balance * std::pow(miss, Wide{desc.gamma});
    const Wide log_slope = desc.gamma * (1 - 2 * t) * sigmoid(x) * sigmoid(-x) / miss;
    const Point bce = bce_with_logits();
    return {weigh(factor, bce.value), factor * (bce.slope + weigh(log_slope, bce.value))};
  }

  [[nodiscard]] Point point() const {
    switch (desc.loss) {
      case LOSSRT_LOSS_SMOOTH_L1: return smooth_l1();
      case LOSSRT_LOSS_HUBER: return huber();
      case LOSSRT_LOSS_MSE: return mse();
      case LOSSRT_LOSS_L1: return l1();
      case LOSSRT_LOSS_BCE_WITH_LOGITS: return bce_with_logits();
      case LOSSRT_LOSS_SIGMOID_FOCAL: return sigmoid_focal();
      default: throw std::invalid_argument("the oracle does not know this pointwise loss");
    }
  }

  [[nodiscard]] ElementReference weighted(double weight) const {
    const auto [value, slope] = point();
    return {static_cast<double>(weight * value), static_cast<double>(weight * slope)};
  }
};

}  // namespace

ElementReference reference_element(const lossrt_pointwise_desc& desc, double input, double target,
                                   double weight, double pos_weight) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  if (weight == 0) return {};
  if (std::isnan(input - target)) return {kNan, kNan};
  ElementReference result =
      desc.dtype == LOSSRT_DTYPE_F64
          ? Formulas<long double>{desc, input, target, pos_weight}.weighted(weight)
          : Formulas<double>{desc, input, target, pos_weight}.weighted(weight);
  result.terms = std::abs(weight) * std::max(1.0, pos_weight);
  result.terms_can_cancel = !is_regression(desc.loss) && target > 0 && target < 1;
  result.weighted_mass = result.terms * (result.terms_can_cancel ? 1 + std::abs(input) : 1);
  return result;
}

}  // namespace lossrt::check
