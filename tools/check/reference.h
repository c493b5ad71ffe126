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

// One row of a divergence. Fields mean what they do in Row.
struct DivergenceRow {
  std::span<const double> logits{};
  std::span<const double> teacher{};
  double row_weight = 1;  // 0 where the mask drops the row
  double upstream = 1;
};

struct DivergenceReference {
  RowState state = RowState::kSkipped;
  double loss = 0;
  // Empty for a forward pass. An infinite reverse KL has no gradient, and gets NaN.
  std::vector<double> gradient{};

  // The sizes in which lossrt_guarantee states its bounds.
  double weighted_spread = 0;  // |row_weight| * spread
  struct Sizes {
    double of_underflow = 0;
    double of_cancellation = 0;
  };
  std::vector<Sizes> sizes{};  // for each element of the gradient
  bool identical = false;      // so all is exactly 0
};

inline constexpr int32_t kDivergences[] = {LOSSRT_LOSS_FORWARD_KL, LOSSRT_LOSS_REVERSE_KL,
                                           LOSSRT_LOSS_JENSEN_SHANNON};

DivergenceReference reference_row(const lossrt_divergence_desc& desc, const DivergenceRow& row);

// One element of a pointwise loss, with its weight applied.
struct ElementReference {
  double loss = 0;
  double slope = 0;  // the derivative by the input

  // The sizes in which lossrt_guarantee states its bounds.
  double weighted_mass = 0;  // |weight| * mass
  double terms = 0;          // for an upstream gradient of 1; 0 for a masked element
  bool terms_can_cancel = false;
};

// Those that are functions of input - target, and so offer the targets' gradient.
inline bool is_regression(int32_t loss) { return loss <= LOSSRT_LOSS_L1; }

inline constexpr int32_t kPointwiseLosses[] = {
    LOSSRT_LOSS_SMOOTH_L1, LOSSRT_LOSS_HUBER,           LOSSRT_LOSS_MSE,
    LOSSRT_LOSS_L1,        LOSSRT_LOSS_BCE_WITH_LOGITS, LOSSRT_LOSS_SIGMOID_FOCAL,
};

ElementReference reference_element(const lossrt_pointwise_desc& desc, double input, double target,
                                   double weight = 1, double pos_weight = 1);

// A product in which 0 wins over infinity, as it does for a masked class.
template <typename Wide>
Wide weigh(Wide weight, Wide value) {
  return weight == 0 ? 0 : weight * value;
}

}  // namespace lossrt::check
