// Linear cross entropy: its operands, its options and its drawn cases.
#include <algorithm>
#include <cmath>
#include <utility>

#include "check/draws.h"
#include "device/elements.h"
#include "families/families.h"
#include "oracle/oracle.h"

namespace lossrt::tools {
namespace {

using Desc = lossrt_linear_cross_entropy_desc;

constexpr double kPrior = 0.25;  // in every output that is accumulated

// Multiples of 1 / `steps` from `low` to `high`.
std::vector<double> draw_on_grid(Random& random, int64_t count, int steps, int low, int high) {
  return draw_many(count, [&] {
    return static_cast<double>(random.between(low * steps, high * steps)) / steps;
  });
}

void apply_variant(Case& test, std::string_view variant, Random* random) {
  Desc& desc = test.descriptor.as<Desc>();
  desc.logits_type = variant == "plain" ? LOSSRT_VALUE_TYPE_INPUT : LOSSRT_VALUE_TYPE_REAL;
  desc.features = 8;
  if (random != nullptr) {
    desc.features = random->chance(0.4) ? 8 * random->between(1, 4) : random->magnitude(70);
  }
  ask_for_every_gradient(test);
}

// Always small, since the oracle makes the products too.
void draw_problem(Case& test, Random& random, int64_t /*most_elements*/) {
  test.shape = {1, random.chance(0.05) ? 0 : random.magnitude(20),
                random.chance(0.5) ? random.between(1, 200) : random.magnitude(200)};
  if (random.chance(0.3)) test.surplus.rows = random.between(1, 20);
  if (random.chance(0.2)) test.surplus.columns = random.between(1, 20);
  apply_variant(test, random.chance(0.6) ? "plain" : "real_logits", &random);
}

std::vector<std::string> draw_walks(const Shape& shape, Random& random) {
  const auto chunk = [&](int64_t extent) {
    return std::to_string(random.between(extent / 4, extent) + 1);
  };
  const std::string rows = "_r" + chunk(shape.rows);
  const std::string classes = "_c" + chunk(shape.columns);
  return {"whole", "rows" + rows, "classes" + classes, "tiles" + rows + classes};
}

void draw_operands(Case& test, Random& random) {
  Desc& desc = test.descriptor.as<Desc>();
  draw_cross_entropy_variant(test, random, 0.3);
  draw_cross_entropy_operands(test, random);
  // So that the divisor is exact.
  for (double& weight : test["class_weights"]) weight = std::round(8 * weight) / 8;
  desc.has_bias = random.chance(0.6);
  // A bound is met by ignoring rows, so the targets' type must hold ignore_index.
  const bool can_ignore = desc.target_kind == LOSSRT_TARGET_INDEX_U8
                              ? std::in_range<uint8_t>(desc.ignore_index)
                              : std::in_range<int32_t>(desc.ignore_index);
  if (can_ignore && random.chance(0.5)) desc.max_kept_rows = random.between(1, test.shape.rows + 4);
  if (desc.max_kept_rows != 0 && random.chance(0.3)) {
    test.arguments.set("max_kept_rows", random.between(1, desc.max_kept_rows));
  }
  if (desc.pass == LOSSRT_PASS_FORWARD) return;
  // The logits' gradient has the input's type, and the oracle does not follow it past f16's range.
  if (desc.dtype == LOSSRT_DTYPE_F16) {
    for (double& scale : test["gradient_scale"]) scale = std::min(scale, 6.0);
    test.arguments.set("gradient_scale_value", random.pick({1.0, 1.0, 0.375}));
    desc.logit_scale = std::min(desc.logit_scale, 1.25);
  }
  // The guarantee does not cover underflow, which f16 sums would meet.
  if (desc.dtype != LOSSRT_DTYPE_F16 && random.chance(0.3)) {
    desc.weight_sum_type = LOSSRT_VALUE_TYPE_INPUT;
  }
  const auto kind = [&] {
    return random.pick({LOSSRT_GRADIENT_NONE, LOSSRT_GRADIENT_INPUT, LOSSRT_GRADIENT_INPUT,
                        LOSSRT_GRADIENT_REAL, LOSSRT_GRADIENT_ACCUMULATED});
  };
  do {
    desc.hidden_gradient_kind = kind();
    desc.weight_gradient_kind = kind();
    desc.bias_gradient_kind = desc.has_bias ? kind() : LOSSRT_GRADIENT_NONE;
  } while (desc.hidden_gradient_kind + desc.weight_gradient_kind + desc.bias_gradient_kind == 0);
}

// Ignores the rows beyond the bound, and puts NaN in all that are dropped.
void drop_rows(Case& test, int64_t bound) {
  const Desc& desc = test.descriptor.as<Desc>();
  int64_t kept = 0;
  for (int64_t row = 0; row < test.shape.rows; ++row) {
    double& target = test["targets"][row];
    if (kept == bound) target = desc.ignore_index;
    const bool usable = (target >= 0 && target < test.shape.columns) ||
                        desc.invalid_target == LOSSRT_INVALID_TARGET_TOP;
    if (usable && target != desc.ignore_index && value_or(test["row_weights"], row, 1) != 0) {
      ++kept;
    } else {
      std::fill_n(test["hidden"].begin() + row * desc.features, desc.features, kNan);
    }
  }
}

// Hidden states, weights and biases have so few bits that every logit is exact, in any order of
// summation. So the oracle knows the computed logits, and can hold all that follows to its own
// tight bounds. Real logits get more bits than 16 could hold.
void fill_values(Case& test, Random& random, Values kind) {
  const Desc& desc = test.descriptor.as<Desc>();
  const int64_t rows = test.shape.rows;
  const int64_t classes = test.shape.columns;
  const bool fine = element_bytes(stored_dtype(desc.dtype, desc.logits_type)) > 2;
  test["hidden"] = draw_on_grid(random, rows * desc.features, fine ? 32 : 2, -1, 1);
  test["weight"] = draw_on_grid(random, classes * desc.features, fine ? 128 : 4, -1, 1);
  test["bias"] = draw_on_grid(random, desc.has_bias ? classes : 0, 8, -2, 2);
  test["targets"] = draw_many(rows, [&] {
    const int64_t good = random.between(0, nameable_classes(test) - 1);
    return kind == Values::kOrdinary ? good : draw_index(test, random, kind, good);
  });
  const int64_t own_bound = test.arguments.integer("max_kept_rows");
  if (desc.max_kept_rows != 0) drop_rows(test, own_bound != 0 ? own_bound : desc.max_kept_rows);
  for (const std::string source : {"hidden", "weight", "bias"}) {
    if (test.descriptor.integer(source + "_gradient_kind") != LOSSRT_GRADIENT_ACCUMULATED) continue;
    test[source + "_gradient"].assign(test[source].size(), kPrior);
  }
}

// Logits get a deviation of about 1. Weights and biases lie on a grid, so that a few of them sum
// exactly in any type, which the benchmark's check relies on.
Distribution distribution(const Case& problem, const Operand& operand) {
  if (operand.name == "hidden") return {true, 1};
  if (operand.name == "class_weights") return kLikeWeights;
  const auto features = static_cast<float>(problem.descriptor.integer("features"));
  const float deviation = std::exp2(-std::round(std::log2(features) / 2));
  return {true, deviation, 0, deviation / 16};
}

}  // namespace

Family linear_cross_entropy_family() {
  using enum Axes;
  const std::string kind = "Default: input, if the pass makes gradients";
  return with_cross_entropy_rows(
      {.title = "linear cross entropy",
       .first_loss = LOSSRT_LOSS_LINEAR_CROSS_ENTROPY,
       .last_loss = LOSSRT_LOSS_LINEAR_CROSS_ENTROPY,
       .calls = entry_points<Desc>(),
       .operands = {{"hidden", kRowsByFeatures, "--input", "Hidden states"},
                    {"weight", kClassesByFeatures, "--weight", "The layer's, [classes, features]",
                     Holds::kParameters},
                    {"targets", kRows, "--target", "Class indices", Holds::kClassTargets},
                    {"bias", kColumns, "--bias", "The layer's, [classes]", Holds::kParameters},
                    {"hidden_gradient", kRowsByFeatures, "--save-grad",
                     "Write the input's gradient"},
                    {"weight_gradient", kClassesByFeatures, "--save-weight-grad",
                     "Write the weight's gradient"},
                    {"bias_gradient", kColumns, "--save-bias-grad", "Write the bias's gradient"}},
       .options = {{"--logits-type", "logits_type", "Default: input", "logits_type"},
                   {"--weight-sum-type", "weight_sum_type", "Default: real", "weight_sum_type"},
                   {"--max-kept-rows", "max_kept_rows", "Multiply only the kept rows, at most N",
                    "max_kept_rows"},
                   from_files(
                       {"--features", "features", "Of a hidden state; required", "features"}),
                   from_files({"--hidden-gradient", "hidden_gradient_kind", kind}),
                   from_files({"--weight-gradient", "weight_gradient_kind", kind}),
                   from_files({"--bias-gradient", "bias_gradient_kind", kind})},
       .judge = judge_linear_cross_entropy,
       .draw_problem = draw_problem,
       .draw_operands = draw_operands,
       .fill_values = fill_values,
       .variants = {"plain", "real_logits", "hopper"},
       .apply_variant = apply_variant,
       .draw_walks = draw_walks,
       .distribution = distribution});
}

}  // namespace lossrt::tools
