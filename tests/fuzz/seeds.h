// For each family, valid descriptors and the arguments that they need: where edits start.
#pragma once

#include <lossrt.h>

#include "choices.h"
#include "memory.h"

namespace lossrt::fuzz {

// Small enough for the host, or of any magnitude that a kernel is chosen for.
inline int64_t some_extent(Choices& choices) {
  const int32_t form = choices.below(48);
  return form < 24 ? 3 + form % 4 : (int64_t{8 + choices.below(8)} << (form - 24)) / 8;
}

void seed_options(auto& desc, Choices& choices) {
  desc.pass = choices.below(3);
  desc.dtype = LOSSRT_DTYPE_F16 + choices.below(4);
  desc.reduction = choices.below(3);
  if constexpr (requires { desc.batches; }) desc.batches = 1 + choices.below(2);
  desc.rows = some_extent(choices);
  if constexpr (requires { desc.classes; }) desc.classes = some_extent(choices);
  if constexpr (requires { desc.shards; }) {
    desc.shards = choices.below(3) == 2 ? 2 : 0;
    desc.total_classes = desc.shards * desc.classes;
  }
}

inline void seed(lossrt_cross_entropy_desc& desc, Choices& choices) {
  seed_options(desc, choices);
  desc.target_kind = choices.below(4);
  if (desc.shards == 0) desc.layout = choices.below(2);
}

inline void seed(lossrt_linear_cross_entropy_desc& desc, Choices& choices) {
  seed_options(desc, choices);
  desc.features = some_extent(choices);
  desc.has_bias = choices.below(2);
  if (desc.pass == LOSSRT_PASS_FORWARD) return;
  desc.hidden_gradient_kind = choices.below(4);
  desc.weight_gradient_kind = 1 + choices.below(3);
  desc.bias_gradient_kind = desc.has_bias * choices.below(4);
}

inline void seed(lossrt_pointwise_desc& desc, Choices& choices) {
  seed_options(desc, choices);
  desc.columns = some_extent(choices);
  desc.loss += choices.below(LOSSRT_LOSS_SIGMOID_FOCAL - LOSSRT_LOSS_SMOOTH_L1 + 1);
}

inline void seed(lossrt_divergence_desc& desc, Choices& choices) {
  seed_options(desc, choices);
  desc.loss += choices.below(LOSSRT_LOSS_JENSEN_SHANNON - LOSSRT_LOSS_FORWARD_KL + 1);
}

inline void* buffer_if(bool needed, Memory& memory) { return needed ? memory.fresh() : nullptr; }

void seed_loss(const auto& desc, auto& args, Memory& memory) {
  args.loss = buffer_if(desc.pass != LOSSRT_PASS_BACKWARD, memory);
  args.normalizer = buffer_if(desc.has_normalizer, memory);
  if constexpr (requires { args.gradient; }) {
    args.gradient = buffer_if(desc.pass != LOSSRT_PASS_FORWARD, memory);
  }
  if constexpr (requires { args.targets; }) args.targets = memory.fresh();
  if constexpr (requires { desc.shards; }) {
    args.class_weights = buffer_if(desc.has_class_weights, memory);
    args.own_statistics = buffer_if(desc.shards != 0, memory);
    args.all_statistics = buffer_if(desc.shards != 0, memory);
  }
}

inline void seed(const lossrt_cross_entropy_desc& desc, lossrt_cross_entropy_args& args,
                 Memory& memory) {
  seed_loss(desc, args, memory);
  args.logits = memory.fresh();
}

inline void seed(const lossrt_linear_cross_entropy_desc& desc,
                 lossrt_linear_cross_entropy_args& args, Memory& memory) {
  seed_loss(desc, args, memory);
  args.hidden = memory.fresh();
  args.weight = memory.fresh();
  args.bias = buffer_if(desc.has_bias, memory);
  args.hidden_gradient = buffer_if(desc.hidden_gradient_kind, memory);
  args.weight_gradient = buffer_if(desc.weight_gradient_kind, memory);
  args.bias_gradient = buffer_if(desc.bias_gradient_kind, memory);
}

inline void seed(const lossrt_pointwise_desc& desc, lossrt_pointwise_args& args, Memory& memory) {
  seed_loss(desc, args, memory);
  args.input = memory.fresh();
  args.weights = buffer_if(desc.has_weights, memory);
  args.pos_weights = buffer_if(desc.has_pos_weights, memory);
  args.targets_gradient = buffer_if(desc.has_targets_gradient, memory);
}

inline void seed(const lossrt_divergence_desc& desc, lossrt_divergence_args& args, Memory& memory) {
  seed_loss(desc, args, memory);
  args.logits = memory.fresh();
  args.teacher = memory.fresh();
  args.row_mask = static_cast<const uint8_t*>(buffer_if(desc.has_row_mask, memory));
}

inline void seed(const lossrt_rescale_desc& /*desc*/, lossrt_rescale_args& args, Memory& memory) {
  args.columns = 5;
  args.gradient = memory.fresh();
  args.upstream = memory.fresh();
}

}  // namespace lossrt::fuzz
