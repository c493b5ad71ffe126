// For each family, a valid descriptor and the arguments that a descriptor needs: where edits start.
#pragma once

#include <lossrt.h>

#include "memory.h"

namespace lossrt::fuzz {

inline void seed(lossrt_cross_entropy_desc& desc) { desc.rows = 3, desc.classes = 5; }
inline void seed(lossrt_linear_cross_entropy_desc& desc) {
  desc.rows = 3, desc.features = 4, desc.classes = 5;
}
inline void seed(lossrt_pointwise_desc& desc) { desc.rows = 3, desc.columns = 5; }
inline void seed(lossrt_divergence_desc& desc) { desc.rows = 3, desc.classes = 5; }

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
