// The arguments of a divergence run, and the list of divergences.
#pragma once

#include "kernels/rows/problem.h"

namespace lossrt::kernels::divergence {

enum class Kind : u8 { kForwardKl, kReverseKl, kJensenShannon };

// X(name, Kind, lossrt_loss value)
#define LOSSRT_DIVERGENCES(X)                             \
  X(forward_kl, Kind::kForwardKl, LOSSRT_LOSS_FORWARD_KL) \
  X(reverse_kl, Kind::kReverseKl, LOSSRT_LOSS_REVERSE_KL) \
  X(jensen_shannon, Kind::kJensenShannon, LOSSRT_LOSS_JENSEN_SHANNON)

// `logits` are the student's, and `targets` the teacher's.
struct Params : rows::Problem {
  Constant inverse_temperature;
  Constant exponent_scale;  // inverse_temperature * log2(e)
  Constant teacher_share;   // of the mixture: beta
  Constant student_share;   // 1 - beta

  const u8* row_mask;
  const void* row_weights;
  void* row_losses;

  LOSSRT_DEVICE rows::DivisorRule divisor_rule() const {
    return rows::DivisorRule::of_mask(row_mask, rows);
  }
};

}  // namespace lossrt::kernels::divergence
