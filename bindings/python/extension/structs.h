// The fields of every struct in lossrt.h. One that is missing here fails the build.
#pragma once

#include <array>

#include "fields.h"
#include "lossrt.h"

namespace lossrt::python {

#define F(name) Field(#name, offsetof(Struct, name), kind_of<decltype(Struct::name)>())
#define LOSSRT_STRUCT(type, ...)                                                      \
  template <>                                                                         \
  struct Members<type> {                                                              \
    using Struct = type;                                                              \
    static constexpr auto kInit = type##_init;                                        \
    static constexpr std::array kFields{__VA_ARGS__};                                 \
    static_assert(are_complete(kFields, sizeof(type)), "list every field of " #type); \
  }

LOSSRT_STRUCT(lossrt_context_info, F(name), F(backend), F(device), F(architecture),
              F(driver_version), F(multiprocessors), F(shared_bytes_per_block));

LOSSRT_STRUCT(lossrt_preference, F(max_workspace_bytes), F(sku), F(batch_invariant),
              F(allow_compile));

LOSSRT_STRUCT(lossrt_plan_info, F(sku), F(workspace_bytes), F(workspace_alignment), F(fingerprint),
              F(loss), F(pass), F(dtype), F(backend), F(architecture), F(origin), F(exchanges),
              F(exchange_bytes));

LOSSRT_STRUCT(lossrt_guarantee, F(arithmetic_dtype), F(accumulator_dtype), F(deterministic),
              F(batch_invariant), F(loss_relative), F(loss_absolute), F(statistic_absolute),
              F(gradient_relative), F(gradient_of_largest), F(gradient_absolute),
              F(gradient_underflow), F(gradient_cancellation), F(logit_relative),
              F(product_relative));

LOSSRT_STRUCT(lossrt_cross_entropy_desc, F(batches), F(rows), F(classes), F(logits_batch_stride),
              F(logits_row_stride), F(logits_class_stride), F(targets_batch_stride),
              F(targets_row_stride), F(targets_class_stride), F(gradient_batch_stride),
              F(gradient_row_stride), F(gradient_class_stride), F(ignore_index), F(label_smoothing),
              F(z_loss), F(softcap), F(logit_scale), F(pass), F(dtype), F(target_kind), F(layout),
              F(reduction), F(loss_type), F(empty_mean), F(invalid_target), F(has_normalizer),
              F(has_class_weights), F(has_entropy), F(has_argmax), F(shards), F(total_classes));

LOSSRT_STRUCT(lossrt_cross_entropy_args, F(logits), F(targets), F(loss), F(gradient), F(upstream),
              F(class_weights), F(row_weights), F(upstream_lse), F(upstream_entropy), F(normalizer),
              F(gradient_scale), F(row_losses), F(lse), F(entropy), F(z_terms), F(argmax),
              F(divisor), F(invalid_count), F(normalizer_value), F(gradient_scale_value),
              F(batches), F(rows), F(classes), F(logits_batch_stride), F(logits_row_stride),
              F(logits_class_stride), F(targets_batch_stride), F(targets_row_stride),
              F(targets_class_stride), F(gradient_batch_stride), F(gradient_row_stride),
              F(gradient_class_stride), F(accumulate_loss), F(broadcast_upstream), F(zero_padding),
              F(accumulate_statistics), F(step), F(first_class), F(total_classes),
              F(own_statistics), F(all_statistics));

LOSSRT_STRUCT(lossrt_linear_cross_entropy_desc, F(rows), F(features), F(classes),
              F(hidden_row_stride), F(weight_row_stride), F(hidden_gradient_row_stride),
              F(weight_gradient_row_stride), F(ignore_index), F(label_smoothing), F(z_loss),
              F(softcap), F(logit_scale), F(pass), F(dtype), F(target_kind), F(reduction),
              F(loss_type), F(empty_mean), F(invalid_target), F(logits_type),
              F(hidden_gradient_kind), F(weight_gradient_kind), F(bias_gradient_kind), F(has_bias),
              F(has_normalizer), F(has_class_weights), F(has_entropy), F(has_argmax), F(shards),
              F(total_classes));

LOSSRT_STRUCT(lossrt_linear_cross_entropy_args, F(hidden), F(weight), F(bias), F(targets), F(loss),
              F(hidden_gradient), F(weight_gradient), F(bias_gradient), F(upstream),
              F(class_weights), F(row_weights), F(upstream_lse), F(upstream_entropy), F(normalizer),
              F(gradient_scale), F(row_losses), F(lse), F(entropy), F(z_terms), F(argmax),
              F(divisor), F(invalid_count), F(normalizer_value), F(gradient_scale_value), F(rows),
              F(classes), F(accumulate_loss), F(broadcast_upstream), F(step), F(first_class),
              F(total_classes), F(own_statistics), F(all_statistics));

LOSSRT_STRUCT(lossrt_pointwise_desc, F(rows), F(columns), F(input_row_stride),
              F(targets_row_stride), F(weights_row_stride), F(gradient_row_stride),
              F(targets_gradient_row_stride), F(beta), F(delta), F(alpha), F(gamma), F(loss),
              F(pass), F(dtype), F(reduction), F(loss_type), F(weights_type), F(empty_mean),
              F(has_normalizer), F(has_weights), F(has_pos_weights), F(has_targets_gradient),
              F(reserved));

LOSSRT_STRUCT(lossrt_pointwise_args, F(input), F(targets), F(loss), F(gradient),
              F(targets_gradient), F(weights), F(pos_weights), F(upstream), F(normalizer),
              F(gradient_scale), F(normalizer_value), F(gradient_scale_value), F(rows), F(columns),
              F(input_row_stride), F(targets_row_stride), F(weights_row_stride),
              F(gradient_row_stride), F(targets_gradient_row_stride), F(accumulate_loss),
              F(broadcast_upstream), F(broadcast_weights), F(broadcast_pos_weights),
              F(zero_padding), F(reserved));

LOSSRT_STRUCT(lossrt_divergence_desc, F(batches), F(rows), F(classes), F(logits_batch_stride),
              F(logits_row_stride), F(teacher_batch_stride), F(teacher_row_stride),
              F(gradient_batch_stride), F(gradient_row_stride), F(temperature), F(beta), F(loss),
              F(pass), F(dtype), F(reduction), F(loss_type), F(empty_mean), F(has_normalizer),
              F(has_row_mask));

LOSSRT_STRUCT(lossrt_divergence_args, F(logits), F(teacher), F(loss), F(gradient), F(row_mask),
              F(row_weights), F(upstream), F(normalizer), F(gradient_scale), F(row_losses),
              F(divisor), F(normalizer_value), F(gradient_scale_value), F(batches), F(rows),
              F(classes), F(logits_batch_stride), F(logits_row_stride), F(teacher_batch_stride),
              F(teacher_row_stride), F(gradient_batch_stride), F(gradient_row_stride),
              F(accumulate_loss), F(broadcast_upstream), F(zero_padding), F(reserved));

LOSSRT_STRUCT(lossrt_rescale_desc, F(dtype), F(loss_type));

LOSSRT_STRUCT(lossrt_rescale_args, F(gradient), F(upstream), F(gradient_scale), F(batches), F(rows),
              F(columns), F(gradient_batch_stride), F(gradient_row_stride));

#undef LOSSRT_STRUCT
#undef F

}  // namespace lossrt::python
