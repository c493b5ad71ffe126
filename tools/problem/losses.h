// The losses that the command knows: their names, their families, and which options are whose.
#pragma once

#include <lossrt.h>

#include <cstdint>
#include <iterator>
#include <stdexcept>
#include <string>

#include "problem/words.h"

namespace lossrt::tools {

inline constexpr Word kPlannedLosses[] = {
    {"cross-entropy", LOSSRT_LOSS_CROSS_ENTROPY},
    {"smooth-l1", LOSSRT_LOSS_SMOOTH_L1},
    {"huber", LOSSRT_LOSS_HUBER},
    {"mse", LOSSRT_LOSS_MSE},
    {"l1", LOSSRT_LOSS_L1},
    {"bce-with-logits", LOSSRT_LOSS_BCE_WITH_LOGITS},
    {"sigmoid-focal", LOSSRT_LOSS_SIGMOID_FOCAL},
    {"forward-kl", LOSSRT_LOSS_FORWARD_KL},
    {"reverse-kl", LOSSRT_LOSS_REVERSE_KL},
    {"jensen-shannon", LOSSRT_LOSS_JENSEN_SHANNON},
    {"linear-cross-entropy", LOSSRT_LOSS_LINEAR_CROSS_ENTROPY}};
// Those of one input and one target, which can also be run and timed: all but the last.
inline constexpr Words kLosses(kPlannedLosses, std::size(kPlannedLosses) - 1);

// lossrt_loss gives each family of several losses a hundred values.
constexpr bool is_pointwise(int32_t loss) { return loss / 100 == LOSSRT_LOSS_SMOOTH_L1 / 100; }
constexpr bool is_divergence(int32_t loss) { return loss / 100 == LOSSRT_LOSS_FORWARD_KL / 100; }

template <int32_t... kMembers>
constexpr bool is_one_of(int32_t loss) {
  return ((loss == kMembers) || ...);
}

// The losses that a flag or a column applies to.
struct Scope {
  const char* title;
  bool (*holds)(int32_t loss);

  void require(int32_t loss, std::string option) const {
    if (holds(loss)) return;
    throw std::invalid_argument(
        option.append(" does not apply to ").append(word_for(kPlannedLosses, loss)));
  }
};

inline constexpr Scope kAnyLoss{"Options", [](int32_t) { return true; }};
inline constexpr Scope kCrossEntropies{
    "Cross entropy", is_one_of<LOSSRT_LOSS_CROSS_ENTROPY, LOSSRT_LOSS_LINEAR_CROSS_ENTROPY>};
inline constexpr Scope kCrossEntropy{"Plain cross entropy", is_one_of<LOSSRT_LOSS_CROSS_ENTROPY>};
inline constexpr Scope kLinear{"Linear cross entropy", is_one_of<LOSSRT_LOSS_LINEAR_CROSS_ENTROPY>};
inline constexpr Scope kRowLosses{"Cross entropy and divergences",
                                  [](int32_t loss) { return !is_pointwise(loss); }};
inline constexpr Scope kDivergences{"Divergences", is_divergence};
inline constexpr Scope kPointwise{"Pointwise losses", is_pointwise};
inline constexpr Scope kRegression{
    "Regression losses",
    is_one_of<LOSSRT_LOSS_SMOOTH_L1, LOSSRT_LOSS_HUBER, LOSSRT_LOSS_MSE, LOSSRT_LOSS_L1>};
inline constexpr Scope kWithBeta{"Smooth L1 and Jensen-Shannon",
                                 is_one_of<LOSSRT_LOSS_SMOOTH_L1, LOSSRT_LOSS_JENSEN_SHANNON>};
inline constexpr Scope kHuber{"Huber", is_one_of<LOSSRT_LOSS_HUBER>};
inline constexpr Scope kBce{"BCE with logits", is_one_of<LOSSRT_LOSS_BCE_WITH_LOGITS>};
inline constexpr Scope kFocal{"Sigmoid focal", is_one_of<LOSSRT_LOSS_SIGMOID_FOCAL>};

}  // namespace lossrt::tools
