// The divergences from their definitions.
#include <algorithm>
#include <cmath>
#include <limits>

#include "check/reference.h"

namespace lossrt::check {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

bool is_undefined(std::span<const double> logits) {
  return std::ranges::any_of(logits, [](double logit) { return std::isnan(logit); }) ||
         std::isinf(std::ranges::max(logits));
}

// Relative to the top class, so that a common offset costs no accuracy.
template <typename Wide>
std::vector<Wide> log_softmax(std::span<const double> logits, Wide temperature) {
  const Wide peak = std::ranges::max(logits);
  std::vector<Wide> logs(logits.size());
  long double odds = 0;
  for (size_t i = 0; i < logs.size(); ++i) {
    logs[i] = (logits[i] - peak) / temperature;
    odds += std::exp(logs[i]);
  }
  const auto log_odds = static_cast<Wide>(std::log(odds));
  for (Wide& each : logs) each -= log_odds;
  return logs;
}

template <typename Wide>
std::vector<Wide> log_mixture(const std::vector<Wide>& log_t, const std::vector<Wide>& log_s,
                              Wide beta) {
  std::vector<Wide> logs(log_t.size());
  for (size_t i = 0; i < logs.size(); ++i) {
    const Wide top = std::max(log_t[i], log_s[i]);
    logs[i] = std::isinf(top) ? top
                              : top + std::log(beta * std::exp(log_t[i] - top) +
                                               (1 - beta) * std::exp(log_s[i] - top));
  }
  return logs;
}

template <typename Wide>
Wide kl(const std::vector<Wide>& log_a, const std::vector<Wide>& log_b) {
  long double sum = 0;
  for (size_t i = 0; i < log_a.size(); ++i) {
    if (std::isinf(log_a[i])) continue;
    // However little probability the class has, it is not 0.
    if (std::isinf(log_b[i])) return -log_b[i];
    sum += std::exp(log_a[i]) * (log_a[i] - log_b[i]);
  }
  return static_cast<Wide>(sum);
}

template <typename Wide>
DivergenceReference evaluate(const lossrt_divergence_desc& desc, const DivergenceRow& row) {
  const size_t classes = row.logits.size();
  const bool forward = desc.loss == LOSSRT_LOSS_FORWARD_KL;
  const bool mixed = desc.loss == LOSSRT_LOSS_JENSEN_SHANNON;
  const auto log_s = log_softmax<Wide>(row.logits, desc.temperature);
  const auto log_t = log_softmax<Wide>(row.teacher, desc.temperature);
  // Reverse KL is Jensen-Shannon's second term, with the teacher in the mixture's place.
  const auto log_m = mixed ? log_mixture<Wide>(log_t, log_s, desc.beta) : log_t;
  const Wide share = mixed ? 1 - Wide{desc.beta} : 1;
  const Wide from_student = kl(log_s, log_m);
  Wide loss = forward ? kl(log_t, log_s) : share * from_student;
  if (mixed) loss += desc.beta * kl(log_t, log_m);

  const auto logarithms = [&](size_t i) {
    return (std::isinf(log_s[i]) ? 0 : -log_s[i]) + (std::isinf(log_t[i]) ? 0 : -log_t[i]);
  };
  Wide spread = 1;
  for (size_t i = 0; i < classes; ++i) {
    spread += (std::exp(log_s[i]) + std::exp(log_t[i])) * logarithms(i);
  }
  const bool identical = std::ranges::equal(row.logits, row.teacher);
  const Wide scale = Wide{row.upstream} * row.row_weight / desc.temperature;
  DivergenceReference result{
      .state = RowState::kKept,
      .loss = identical ? 0 : static_cast<double>(row.row_weight * loss),
      .weighted_spread = static_cast<double>(std::abs(row.row_weight) * spread),
      .identical = identical};
  if (desc.pass == LOSSRT_PASS_FORWARD) return result;

  result.gradient.assign(classes, identical ? 0 : kNan);
  result.sizes.resize(classes);
  if (identical || (!forward && std::isinf(loss))) return result;
  for (size_t i = 0; i < classes; ++i) {
    const Wide s = std::exp(log_s[i]);
    const Wide t = std::exp(log_t[i]);
    const Wide slope = forward ? s - t : share * weigh(s, log_s[i] - log_m[i] - from_student);
    result.gradient[i] = static_cast<double>(scale * slope);
    const Wide size = std::abs(scale) * (forward ? 1 : spread + logarithms(i));
    result.sizes[i] = {static_cast<double>(size),
                       static_cast<double>(size * (forward ? s + t : s))};
  }
  return result;
}

}  // namespace

DivergenceReference reference_row(const lossrt_divergence_desc& desc, const DivergenceRow& row) {
  const size_t gradient_size = desc.pass == LOSSRT_PASS_FORWARD ? 0 : row.logits.size();
  if (row.row_weight == 0) return {.gradient = std::vector<double>(gradient_size)};
  if (is_undefined(row.logits) || is_undefined(row.teacher)) {
    return {.state = RowState::kUndefined,
            .loss = kNan,
            .gradient = std::vector<double>(gradient_size, kNan)};
  }
  return desc.dtype == LOSSRT_DTYPE_F64 ? evaluate<long double>(desc, row)
                                        : evaluate<double>(desc, row);
}

}  // namespace lossrt::check
