// Turns a Problem into the descriptor of its loss.
#include "problem/problem.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace lossrt::tools {
namespace {

template <typename Desc>
Desc with_common_fields(const Problem& problem, int32_t pass) {
  Desc desc = initialised(Calls<Desc>::desc_init);
  desc.pass = pass;
  desc.dtype = problem.dtype;
  desc.reduction = problem.reduction;
  desc.empty_mean = problem.empty_mean;
  desc.has_normalizer = problem.normalizer.has_value();
  return desc;
}

template <typename Desc>
Desc with_cross_entropy_fields(const Problem& problem, int32_t pass) {
  Desc desc = with_common_fields<Desc>(problem, pass);
  desc.rows = problem.rows * problem.inner;
  desc.classes = problem.classes;
  desc.target_kind = problem.target_kind;
  desc.invalid_target = problem.invalid_target;
  desc.ignore_index = problem.ignore_index;
  desc.label_smoothing = problem.label_smoothing;
  desc.z_loss = problem.z_loss;
  desc.softcap = problem.softcap;
  desc.logit_scale = problem.logit_scale;
  desc.has_class_weights = problem.has_class_weights;
  desc.has_entropy = problem.has_entropy;
  desc.has_argmax = problem.has_argmax;
  desc.shards = problem.shards;
  desc.total_classes = problem.total_classes;
  return desc;
}

lossrt_cross_entropy_desc cross_entropy_desc(const Problem& problem, int32_t pass) {
  auto desc = with_cross_entropy_fields<lossrt_cross_entropy_desc>(problem, pass);
  if (problem.class_stride() != 1) {
    desc.layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
    desc.batches = problem.rows;
    desc.rows = problem.inner;
  }
  return desc;
}

lossrt_linear_cross_entropy_desc linear_desc(const Problem& problem, int32_t pass) {
  auto desc = with_cross_entropy_fields<lossrt_linear_cross_entropy_desc>(problem, pass);
  desc.features = problem.features;
  desc.has_bias = problem.has_bias;
  desc.logits_type = problem.logits_type.value_or(desc.logits_type);
  const int32_t usual = pass == LOSSRT_PASS_FORWARD ? LOSSRT_GRADIENT_NONE : LOSSRT_GRADIENT_INPUT;
  desc.hidden_gradient_kind = problem.hidden_gradient.value_or(usual);
  desc.weight_gradient_kind = problem.weight_gradient.value_or(usual);
  desc.bias_gradient_kind =
      problem.bias_gradient.value_or(problem.has_bias ? usual : LOSSRT_GRADIENT_NONE);
  return desc;
}

lossrt_pointwise_desc pointwise_desc(const Problem& problem, int32_t pass) {
  auto desc = with_common_fields<lossrt_pointwise_desc>(problem, pass);
  desc.loss = problem.loss;
  desc.rows = problem.rows;
  desc.columns = problem.classes * problem.inner;
  desc.beta = problem.beta.value_or(desc.beta);
  desc.delta = problem.delta.value_or(desc.delta);
  desc.alpha = problem.alpha.value_or(desc.alpha);
  desc.gamma = problem.gamma.value_or(desc.gamma);
  desc.has_weights = problem.has_weights;
  desc.has_pos_weights = problem.has_pos_weights;
  desc.has_targets_gradient = problem.has_targets_gradient && pass != LOSSRT_PASS_FORWARD;
  return desc;
}

lossrt_divergence_desc divergence_desc(const Problem& problem, int32_t pass) {
  if (problem.inner != 1) {
    throw std::invalid_argument("inner must be 1, since a divergence's classes are contiguous");
  }
  auto desc = with_common_fields<lossrt_divergence_desc>(problem, pass);
  desc.loss = problem.loss;
  desc.rows = problem.rows;
  desc.classes = problem.classes;
  desc.temperature = problem.temperature.value_or(desc.temperature);
  desc.beta = problem.beta.value_or(desc.beta);
  desc.has_row_mask = problem.has_row_mask;
  return desc;
}

}  // namespace

int64_t Problem::elements() const {
  constexpr int64_t kMost = int64_t{1} << 56;
  int64_t product = 1;
  for (const int64_t extent : {rows, classes, inner}) {
    if (extent > kMost / product) throw std::invalid_argument("the shape has over 2^56 elements");
    product *= std::max<int64_t>(extent, 1);
  }
  return rows * classes * inner;
}

Descriptor Problem::descriptor(int32_t pass) const {
  static_cast<void>(elements());
  if (is_pointwise()) return pointwise_desc(*this, pass);
  if (is_divergence()) return divergence_desc(*this, pass);
  if (kLinear.holds(loss)) return linear_desc(*this, pass);
  return cross_entropy_desc(*this, pass);
}

Preference Preference::pinning(std::string name) const {
  Preference pinned = *this;
  pinned.sku = std::move(name);
  return pinned;
}

lossrt_preference Preference::view() const {
  auto preference = initialised(lossrt_preference_init);
  if (max_workspace_bytes) preference.max_workspace_bytes = *max_workspace_bytes;
  if (!sku.empty()) preference.sku = sku.c_str();
  preference.batch_invariant = batch_invariant;
  preference.allow_compile = allow_compile;
  return preference;
}

Plan select_plan(lossrt_context context, const Problem& problem, int32_t pass,
                 const Preference& preference) {
  const lossrt_preference view = preference.view();
  return std::visit([&](const auto& desc) { return select_plan(context, desc, &view); },
                    problem.descriptor(pass));
}

std::vector<const char*> candidates(lossrt_context context, const Problem& problem, int32_t pass,
                                    const Preference& preference) {
  const lossrt_preference view = preference.view();
  return std::visit([&](const auto& desc) { return candidates(context, desc, &view); },
                    problem.descriptor(pass));
}

}  // namespace lossrt::tools
