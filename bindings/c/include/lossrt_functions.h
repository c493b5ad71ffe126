/* Generated from lossrt.h by `make mirrors`. Do not edit. */
/* Applies X to the name of each function, without its prefix. */
#ifndef LOSSRT_FUNCTIONS
#define LOSSRT_FUNCTIONS(X)           \
  X(version)                          \
  X(status_name)                      \
  X(last_error)                       \
  X(context_create_cuda)              \
  X(context_create_from_cuda_context) \
  X(context_create_from_stream)       \
  X(stream_get_context_id)            \
  X(context_create_host)              \
  X(context_destroy)                  \
  X(device_count)                     \
  X(context_info_init)                \
  X(context_get_info)                 \
  X(preference_init)                  \
  X(plan_info_init)                   \
  X(plan_get_info)                    \
  X(guarantee_init)                   \
  X(plan_get_guarantee)               \
  X(plan_describe)                    \
  X(operand_init)                     \
  X(plan_get_operands)                \
  X(plan_destroy)                     \
  X(cross_entropy_desc_init)          \
  X(cross_entropy_args_init)          \
  X(cross_entropy_select)             \
  X(cross_entropy_run)                \
  X(cross_entropy_get_desc)           \
  X(cross_entropy_candidates)         \
  X(cross_entropy_tune)               \
  X(linear_cross_entropy_desc_init)   \
  X(linear_cross_entropy_args_init)   \
  X(linear_cross_entropy_select)      \
  X(linear_cross_entropy_run)         \
  X(linear_cross_entropy_get_desc)    \
  X(linear_cross_entropy_candidates)  \
  X(linear_cross_entropy_tune)        \
  X(pointwise_desc_init)              \
  X(pointwise_args_init)              \
  X(pointwise_select)                 \
  X(pointwise_run)                    \
  X(pointwise_get_desc)               \
  X(pointwise_candidates)             \
  X(pointwise_tune)                   \
  X(divergence_desc_init)             \
  X(divergence_args_init)             \
  X(divergence_select)                \
  X(divergence_run)                   \
  X(divergence_get_desc)              \
  X(divergence_candidates)            \
  X(divergence_tune)                  \
  X(rescale_desc_init)                \
  X(rescale_args_init)                \
  X(rescale_select)                   \
  X(rescale_run)
#endif
