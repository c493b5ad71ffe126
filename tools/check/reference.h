// The oracle: each loss from its definition, in double, or long double for f64 inputs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lossrt.h"

namespace lossrt::check {

// One row of a cross entropy. Every number is a stored value, widened.
struct Row {
  std::span<const double> logits{};
  int64_t target = 0;
  std::span<const double> soft_targets{};   // for LOSSRT_TARGET_SOFT
  std::span<const double> class_weights{};  // empty for none
  double row_weight = 1;
  double upstream = 1;  // upstream * gradient_scale / divisor, or 0 where the divisor is 0
  double upstream_lse = 0;
  double upstream_entropy = 0;
};

enum class RowState : uint8_t {
  kKept,
  kSkipped,   // ignored or masked: all is exactly 0
  kReported,  // skipped, but for a NaN loss
  kUndefined  // NaN among the logits, or no finite maximum
};

struct RowReference {
  RowState state = RowState::kSkipped;
  double loss = 0;
  double z_term = 0;
  double lse = 0;
  double entropy = 0;
  int64_t argmax = -1;
  std::vector<double> gradient{};  // empty for a forward pass

  // The sizes in which lossrt_guarantee states its bounds.
  double weighted_mass = 0;  // |row_weight| * mass
  double terms = 0;
  double z_weight = 0;  // z_loss * |row_weight|
  double z_slope = 0;   // logit_scale * |g| * 2 * z_loss
  double largest_gradient = 0;
  bool terms_can_cancel = false;
};

// Takes the options from `desc`, and the class count from the row.
RowReference reference_row(const lossrt_cross_entropy_desc& desc, const Row& row);

bool has_invalid_target(const lossrt_cross_entropy_desc& desc, int64_t classes, int64_t target);

// What a row with this target adds to the divisor of a mean that has no normalizer.
double divisor_share(const lossrt_cross_entropy_desc& desc, int64_t classes, int64_t target,
                     std::span<const double> class_weights = {});

struct ElementReference {
  double loss;
  double slope;  // the derivative by the input
};

inline constexpr int32_t kPointwiseLosses[] = {LOSSRT_LOSS_SMOOTH_L1};

ElementReference reference_element(const lossrt_pointwise_desc& desc, double input, double target);

}  // namespace lossrt::check
