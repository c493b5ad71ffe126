// Draws rows of logits that strain the arithmetic.
#pragma once

#include <span>

#include "check/random.h"
#include "model/family.h"
#include "oracle/expected.h"

namespace lossrt::tools {

// Large, but with a square that f32 still holds, as a z-loss needs.
double extreme_of(int32_t dtype);

// Often near one of a row's two ends, where faults gather.
int64_t draw_class(Random& random, int64_t classes);

class HardLogits {
 public:
  // The class `target` is masked only for Values::kNonFinite.
  HardLogits(int32_t dtype, bool masks_cost_nothing, Random& random, Values kind,
             std::span<double> logits, int64_t target)
      : dtype_(dtype),
        masks_cost_nothing_(masks_cost_nothing),
        random_(random),
        kind_(kind),
        logits_(logits),
        target_(target) {}

  void draw();
  // For the logits that have been drawn.
  void draw_soft_targets(std::span<double> targets);
  // Makes the row undefined.
  void spoil();

 private:
  int64_t classes() const { return std::ssize(logits_); }
  int64_t any_class() { return draw_class(random_, classes()); }

  void add_spikes(double spread);
  void mask();
  void offset();
  void make_confident();
  void ramp();
  void tie();
  void make_extreme();

  int32_t dtype_;
  bool masks_cost_nothing_;
  Random& random_;
  Values kind_;
  std::span<double> logits_;
  int64_t target_;
  double mask_value_ = -kInfinity;
};

}  // namespace lossrt::tools
