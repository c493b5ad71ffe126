// Turns a Problem into the descriptor of its loss.
#include "problem/problem.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace lossrt::tools {
namespace {

template <typename Desc>
Desc with_common_fields(Desc desc, const Problem& problem, int32_t pass) {
  desc.pass = pass;
  desc.dtype = problem.dtype;
  desc.reduction = problem.reduction;
  desc.empty_mean = problem.empty_mean;
  desc.has_normalizer = problem.normalizer.has_value();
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

lossrt_cross_entropy_desc Problem::cross_entropy_desc(int32_t pass) const {
  static_cast<void>(elements());
  auto desc = with_common_fields(initialised(lossrt_cross_entropy_desc_init), *this, pass);
  if (class_stride() == 1) {
    desc.rows = rows * inner;
  } else {
    desc.layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
    desc.batches = rows;
    desc.rows = inner;
  }
  desc.classes = classes;
  desc.target_kind = target_kind;
  desc.invalid_target = invalid_target;
  desc.ignore_index = ignore_index;
  desc.label_smoothing = label_smoothing;
  desc.z_loss = z_loss;
  desc.softcap = softcap;
  desc.logit_scale = logit_scale;
  desc.has_class_weights = has_class_weights;
  desc.has_entropy = has_entropy;
  desc.has_argmax = has_argmax;
  return desc;
}

lossrt_pointwise_desc Problem::pointwise_desc(int32_t pass) const {
  static_cast<void>(elements());
  auto desc = with_common_fields(initialised(lossrt_pointwise_desc_init), *this, pass);
  desc.loss = loss;
  desc.rows = rows;
  desc.columns = classes * inner;
  desc.beta = beta;
  return desc;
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
  return problem.is_pointwise() ? select_plan(context, problem.pointwise_desc(pass), &view)
                                : select_plan(context, problem.cross_entropy_desc(pass), &view);
}

std::vector<const char*> candidates(lossrt_context context, const Problem& problem, int32_t pass,
                                    const Preference& preference) {
  const lossrt_preference view = preference.view();
  return problem.is_pointwise() ? candidates(context, problem.pointwise_desc(pass), &view)
                                : candidates(context, problem.cross_entropy_desc(pass), &view);
}

}  // namespace lossrt::tools
