// Starts each row from noise, and reshapes it.
#include "check/hard_logits.h"

#include <algorithm>
#include <numeric>

#include "device/elements.h"

namespace lossrt::tools {

double extreme_of(int32_t dtype) { return std::min(format_of(dtype).largest, 1e15); }

int64_t draw_class(Random& random, int64_t classes) {
  const int64_t inset = random.magnitude(std::min<int64_t>(classes, 16)) - 1;
  return random.pick<int64_t>({inset, classes - 1 - inset, random.between(0, classes - 1)});
}

void HardLogits::draw() {
  const double spread = kind_ == Values::kOrdinary ? random_.pick({0.5, 2.0})
                                                   : random_.pick({0.01, 1.0, 1.0, 4.0, 30.0});
  for (double& logit : logits_) logit = spread * random_.bell();
  if (random_.chance(0.5)) add_spikes(spread);
  if (kind_ == Values::kOrdinary) return;
  (this->*random_.pick({&HardLogits::mask, &HardLogits::offset, &HardLogits::make_confident,
                        &HardLogits::ramp, &HardLogits::tie, &HardLogits::make_extreme}))();
  if (kind_ == Values::kNonFinite && random_.chance(0.2)) spoil();
}

void HardLogits::draw_soft_targets(std::span<double> targets) {
  const double peak = std::ranges::max(logits_);
  const int64_t form = random_.between(0, 4);
  const bool avoid_masks = kind_ != Values::kNonFinite || random_.chance(0.7);
  for (size_t i = 0; i < targets.size(); ++i) {
    if (form <= 1) targets[i] = random_.uniform();
    if (form == 2) targets[i] = random_.chance(0.05) ? random_.uniform() : 0;
    // The optimum, where the gradient cancels.
    if (form == 3 && std::isfinite(peak)) targets[i] = std::exp(logits_[i] - peak);
    if (std::isnan(targets[i]) || logits_[i] < -1e20 ||
        (avoid_masks && logits_[i] == mask_value_)) {
      targets[i] = std::isinf(logits_[i]) && !avoid_masks ? 0.01 : 0;
    }
  }
  if (form == 2 || form == 4) targets[target_] = 1;
  const double total = std::accumulate(targets.begin(), targets.end(), 0.0);
  if (form == 0 || total == 0) return;  // targets need not sum to 1
  for (double& target : targets) target /= total;
}

void HardLogits::spoil() {
  const double bad = random_.pick({kNan, kNan, kInfinity, -kInfinity});
  if (bad == -kInfinity || random_.chance(0.3)) std::ranges::fill(logits_, -kInfinity);
  logits_[any_class()] = bad;
}

// In a long row of like logits, one class dropped or counted twice would stay within the bound.
void HardLogits::add_spikes(double spread) {
  const double height = std::log(classes()) + spread;
  for (const int64_t at : {int64_t{0}, classes() - 1, any_class(), any_class(), any_class()}) {
    logits_[at] = height + random_.uniform();
  }
}

void HardLogits::mask() {
  mask_value_ = masks_cost_nothing_
                    ? random_.pick({-kInfinity, -kInfinity, -1e4, -format_of(dtype_).largest})
                    : (kind_ == Values::kNonFinite ? -kInfinity : -1e4);
  const double kept = logits_[target_];
  const double share = random_.pick({0.0, 0.1, 0.9, 1.0});
  const int64_t prefix = share == 0 ? any_class() : 0;
  for (int64_t i = 0; i < classes(); ++i) {
    if (i < prefix || random_.chance(share)) logits_[i] = mask_value_;
  }
  logits_[target_] = kept;
  if (kind_ == Values::kNonFinite && std::isinf(mask_value_)) logits_[any_class()] = mask_value_;
}

void HardLogits::offset() {
  const int64_t most = dtype_ == LOSSRT_DTYPE_F16 ? 15 : 40;
  const double shift = std::ldexp(random_.sign(), static_cast<int>(random_.between(4, most)));
  for (double& logit : logits_) logit += shift;
}

void HardLogits::make_confident() {
  const double gap = random_.pick({8.0, 17.0, 30.0, 60.0, 110.0});
  logits_[random_.chance(0.8) ? target_ : any_class()] = std::ranges::max(logits_) + gap;
}

// A maximum that rises at every step makes a running sum rescale as often as it can.
void HardLogits::ramp() {
  const double rise = random_.pick({1e-3, 1.0, 20.0, 300.0, -20.0});
  for (int64_t i = 0; i < classes(); ++i) {
    logits_[i] = rise * static_cast<double>(i) / static_cast<double>(classes());
  }
}

void HardLogits::tie() {
  const int64_t levels = random_.pick({0, 1, 3});
  const double base = random_.pick({0.0, -7.0, 0.1});
  for (double& logit : logits_) logit = base + static_cast<double>(random_.between(0, levels));
  if (random_.chance(0.5)) logits_[any_class()] = logits_[any_class()] = base + 5;
}

void HardLogits::make_extreme() {
  const double large = extreme_of(dtype_);
  const double small = format_of(dtype_).smallest;
  const double share = random_.pick({0.01, 1.0});
  for (double& logit : logits_) {
    if (random_.chance(share)) logit = random_.sign() * random_.pick({large, small, 0.0});
  }
}

}  // namespace lossrt::tools
