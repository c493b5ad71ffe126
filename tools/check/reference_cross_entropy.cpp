// Cross entropy from its definition.
#include <algorithm>
#include <cmath>
#include <limits>

#include "check/reference.h"

namespace lossrt::check {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Every quantity is a sum of terms of one sign, taken relative to the top class, so neither a
// common offset nor a probability near 1 costs accuracy.
template <typename Wide>
RowReference evaluate(const lossrt_cross_entropy_desc& desc, const Row& row, size_t top,
                      size_t target) {
  const size_t classes = row.logits.size();
  const bool soft = desc.target_kind == LOSSRT_TARGET_SOFT;
  const Wide scale = desc.logit_scale;
  const Wide cap = desc.softcap;
  const Wide smoothing = desc.label_smoothing;
  const auto capped = [&](size_t i) { return cap * std::tanh(scale * row.logits[i] / cap); };
  const Wide peak = cap > 0 ? capped(top) : scale * row.logits[top];

  struct Class {
    Wide depth;   // max(z) - z
    Wide odds;    // exp(-depth)
    Wide demand;  // class_weight * q
  };
  std::vector<Class> all(classes);
  Wide other_odds = 0;
  Wide other_demand = 0;
  for (size_t i = 0; i < classes; ++i) {
    const Wide depth = cap > 0 ? peak - capped(i) : scale * (Wide{row.logits[top]} - row.logits[i]);
    const Wide given = soft ? row.soft_targets[i] : (i == target ? 1.0 : 0.0);
    const Wide weight = row.class_weights.empty() ? 1.0 : row.class_weights[i];
    all[i] = {depth, std::exp(-depth), weight * ((1 - smoothing) * given + smoothing / classes)};
    if (i == top) continue;
    other_odds += all[i].odds;
    other_demand += all[i].demand;
  }

  const Wide top_surprise = std::log1p(other_odds);
  const Wide top_probability = 1 / (1 + other_odds);
  const Wide lse = peak + top_surprise;
  const Wide demand = other_demand + all[top].demand;
  Wide loss = 0;
  Wide entropy = 0;
  for (const Class& each : all) {
    loss += weigh(each.demand, each.depth + top_surprise);
    entropy += weigh(each.odds * top_probability, each.depth + top_surprise);
  }
  const Wide z_term = desc.z_loss * lse * lse;
  const Wide mass = demand + 2 * desc.z_loss * std::abs(lse);
  const Wide g = Wide{row.upstream} * row.row_weight;

  RowReference result{
      .state = RowState::kKept,
      .loss = static_cast<double>(row.row_weight * (loss + z_term)),
      .z_term = static_cast<double>(row.row_weight * z_term),
      .lse = static_cast<double>(lse),
      .entropy = static_cast<double>(entropy),
      .argmax = static_cast<int64_t>(top),
      .weighted_mass = static_cast<double>(std::abs(row.row_weight) * mass),
      .terms = static_cast<double>(scale * (std::abs(g) * mass + std::abs(row.upstream_lse) +
                                            std::abs(row.upstream_entropy))),
      .z_weight = static_cast<double>(desc.z_loss * std::abs(row.row_weight)),
      .z_slope = static_cast<double>(scale * std::abs(g) * 2 * desc.z_loss),
      .terms_can_cancel = soft || smoothing > 0 || desc.z_loss > 0 || row.upstream_lse != 0 ||
                          row.upstream_entropy != 0};
  if (desc.pass == LOSSRT_PASS_FORWARD) return result;

  result.gradient.resize(classes);
  const Wide by_lse = 2 * g * desc.z_loss * lse + row.upstream_lse;
  for (size_t i = 0; i < classes; ++i) {
    const Wide probability = all[i].odds * top_probability;
    const Wide excess = i == top ? (other_demand - all[i].demand * other_odds) * top_probability
                                 : demand * probability - all[i].demand;
    const Wide by_z =
        g * excess + by_lse * probability +
        row.upstream_entropy * weigh(probability, all[i].depth + top_surprise - entropy);
    const Wide cosh = cap > 0 ? std::cosh(scale * row.logits[i] / cap) : 1;
    result.gradient[i] = static_cast<double>(by_z * scale / cosh / cosh);
    result.largest_gradient = std::max(result.largest_gradient, std::abs(result.gradient[i]));
  }
  return result;
}

}  // namespace

bool has_invalid_target(const lossrt_cross_entropy_desc& desc, int64_t classes, int64_t target) {
  return desc.target_kind != LOSSRT_TARGET_SOFT && target != desc.ignore_index &&
         (target < 0 || target >= classes);
}

double divisor_share(const lossrt_cross_entropy_desc& desc, int64_t classes, int64_t target,
                     std::span<const double> class_weights) {
  if (desc.target_kind == LOSSRT_TARGET_SOFT) return 1;
  if (target == desc.ignore_index) return 0;
  if (has_invalid_target(desc, classes, target)) {
    return desc.invalid_target == LOSSRT_INVALID_TARGET_TOP ? 1 : 0;
  }
  return class_weights.empty() ? 1 : class_weights[target];
}

RowReference reference_row(const lossrt_cross_entropy_desc& desc, const Row& row) {
  const size_t gradient_size = desc.pass == LOSSRT_PASS_FORWARD ? 0 : row.logits.size();
  const bool ignored = desc.target_kind != LOSSRT_TARGET_SOFT && row.target == desc.ignore_index;
  const bool invalid = has_invalid_target(desc, std::ssize(row.logits), row.target);
  if (ignored || row.row_weight == 0 ||
      (invalid && desc.invalid_target == LOSSRT_INVALID_TARGET_IGNORE)) {
    return {.state = RowState::kSkipped, .gradient = std::vector<double>(gradient_size)};
  }
  if (invalid && desc.invalid_target == LOSSRT_INVALID_TARGET_REPORT) {
    return {
        .state = RowState::kReported, .loss = kNan, .gradient = std::vector<double>(gradient_size)};
  }

  const size_t top = std::ranges::max_element(row.logits) - row.logits.begin();
  if (std::ranges::any_of(row.logits, [](double logit) { return std::isnan(logit); }) ||
      (desc.softcap == 0 && std::isinf(row.logits[top]))) {
    return {.state = RowState::kUndefined,
            .loss = kNan,
            .z_term = kNan,
            .lse = kNan,
            .entropy = kNan,
            .gradient = std::vector<double>(gradient_size, kNan)};
  }
  const size_t target = invalid ? top : static_cast<size_t>(row.target);
  return desc.dtype == LOSSRT_DTYPE_F64 ? evaluate<long double>(desc, row, top, target)
                                        : evaluate<double>(desc, row, top, target);
}

}  // namespace lossrt::check
