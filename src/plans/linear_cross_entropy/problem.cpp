// Validation of a linear cross entropy, and the matrices of a run.
#include "plans/linear_cross_entropy/problem.h"

#include "plans/cross_entropy/problem.h"

namespace lossrt::plans::linear_cross_entropy {
namespace {

using cross_entropy::target_bytes;

void check_gradient_kind(const Desc& desc, const char* field, int32_t kind) {
  check_enum(field, kind, LOSSRT_GRADIENT_NONE, LOSSRT_GRADIENT_ACCUMULATED);
  if (kind != LOSSRT_GRADIENT_NONE && !has_gradient(desc)) {
    fail(LOSSRT_STATUS_INCONSISTENT, "{} is {}, but a forward pass has no gradient", field, kind);
  }
}

// One of the layer's operands or gradients.
struct Operand {
  const char* field;
  const char* stride_field;
  const void* data;
  int64_t rows, columns, stride;
};

Matrix add_matrix(Buffers* buffers, const Operand& operand, int32_t dtype,
                  Buffers::Direction direction) {
  const Layout layout =
      Layout{1, operand.rows, operand.columns, 0, operand.stride, element_bytes(dtype)}.resolved(
          {operand.field, operand.stride_field, operand.stride_field});
  if (buffers != nullptr) {
    buffers->add(operand.field, operand.data, layout.bytes, layout.element_bytes,
                 Buffers::kRequired, direction);
  }
  // Only gradients are written through it.
  return {const_cast<void*>(operand.data), operand.rows, operand.columns, layout.line_stride,
          static_cast<kernels::Dtype>(dtype)};
}

Matrix add_gradient(Buffers* buffers, const Desc& desc, const Operand& operand, int32_t kind) {
  if (kind != LOSSRT_GRADIENT_NONE) {
    return add_matrix(buffers, operand, gradient_dtype(desc, kind), Buffers::kWritten);
  }
  Buffers::refuse(operand.field, operand.data, "its kind is none");
  return {};
}

kernels::linear::RowParams row_params(const Desc& desc, const Args& args, int64_t rows,
                                      int64_t total_classes) {
  constexpr double kLargestF16 = 65504;
  const double most_score = desc.softcap != 0 ? desc.softcap : kLargestF16 * desc.logit_scale;
  const double most_z_mass = 2 * desc.z_loss * (most_score + kernels::linear::kMostLogClasses);
  kernels::linear::RowParams params{};
  params.rows = rows;
  params.targets = {
      .indices = {static_cast<kernels::u8*>(const_cast<void*>(args.targets)), nullptr, 0, 1, 1},
      .ignore_index = desc.ignore_index,
      .class_weights = args.class_weights,
      .classes = static_cast<int32_t>(total_classes),
      .index_bytes = target_bytes(desc),
      .counts_invalid = desc.invalid_target == LOSSRT_INVALID_TARGET_TOP,
  };
  params.logit_scale = static_cast<float>(desc.logit_scale);
  params.most_z_mass = static_cast<float>(std::min<double>(most_z_mass, 1e38));
  params.loss = loss_params(desc, args, -1);
  params.row_weights = args.row_weights;
  params.upstream_lse = args.upstream_lse;
  params.upstream_entropy = args.upstream_entropy;
  return params;
}

}  // namespace

Desc default_desc() {
  Desc desc{};
  desc.size = sizeof desc;
  desc.ignore_index = -100;
  desc.logit_scale = 1;
  desc.dtype = LOSSRT_DTYPE_F32;
  desc.reduction = LOSSRT_REDUCTION_MEAN;
  desc.logits_type = LOSSRT_VALUE_TYPE_INPUT;
  return desc;
}

Args default_args() {
  auto args = args_with_default_reduction<Args>();
  args.rows = args.classes = args.total_classes = LOSSRT_AS_PLANNED;
  return args;
}

lossrt_cross_entropy_desc without_layer(const Desc& desc) {
  lossrt_cross_entropy_desc plain = cross_entropy::default_desc();
  plain.rows = desc.rows;
  plain.classes = desc.classes;
  plain.ignore_index = desc.ignore_index;
  plain.label_smoothing = desc.label_smoothing;
  plain.z_loss = desc.z_loss;
  plain.softcap = desc.softcap;
  plain.logit_scale = desc.logit_scale;
  plain.pass = desc.pass;
  plain.dtype = desc.dtype;
  plain.target_kind = desc.target_kind;
  plain.reduction = desc.reduction;
  plain.loss_type = desc.loss_type;
  plain.empty_mean = desc.empty_mean;
  plain.invalid_target = desc.invalid_target;
  plain.has_normalizer = desc.has_normalizer;
  plain.has_class_weights = desc.has_class_weights;
  plain.has_entropy = desc.has_entropy;
  plain.has_argmax = desc.has_argmax;
  plain.shards = desc.shards;
  plain.total_classes = desc.total_classes;
  return plain;
}

void check(const Desc& desc) {
  check_range("rows", desc.rows, 0, INT32_MAX);
  check_range("features", desc.features, 1, INT32_MAX);
  cross_entropy::check(without_layer(desc));
  if (desc.target_kind == LOSSRT_TARGET_SOFT) {
    fail(LOSSRT_STATUS_INCONSISTENT, "target_kind is soft; a linear cross entropy takes indices");
  }
  check_enum("logits_type", desc.logits_type, LOSSRT_VALUE_TYPE_REAL, LOSSRT_VALUE_TYPE_INPUT);
  check_flag("has_bias", desc.has_bias);
  check_gradient_kind(desc, "hidden_gradient_kind", desc.hidden_gradient_kind);
  check_gradient_kind(desc, "weight_gradient_kind", desc.weight_gradient_kind);
  check_gradient_kind(desc, "bias_gradient_kind", desc.bias_gradient_kind);
  if (has_gradient(desc) &&
      (desc.hidden_gradient_kind | desc.weight_gradient_kind | desc.bias_gradient_kind) == 0) {
    fail(LOSSRT_STATUS_INCONSISTENT,
         "pass is {}, but hidden_gradient_kind, weight_gradient_kind and bias_gradient_kind are "
         "none",
         pass_name(desc.pass));
  }
  if (desc.bias_gradient_kind != LOSSRT_GRADIENT_NONE && !desc.has_bias) {
    fail(LOSSRT_STATUS_INCONSISTENT, "bias_gradient_kind is {}, but has_bias is 0",
         desc.bias_gradient_kind);
  }
  // Room for any workspace: the logits and the sums of both gradients, as f64.
  checked_product("the workspace",
                  checked_product("the workspace", desc.rows + desc.features, desc.classes), 16);
  checked_product("the workspace", desc.rows * desc.features, 16);
  bind(desc, default_args(), nullptr);
}

Run bind(const Desc& desc, const Args& args, Buffers* buffers) {
  const int64_t rows = run_extent("rows", args.rows, desc.rows);
  const auto [first_class, classes, total_classes] = cross_entropy::bind_classes(desc, args);

#define LOSSRT_OPERAND(name, rows) \
  Operand{#name, #name "_row_stride", args.name, rows, desc.features, desc.name##_row_stride}
#define LOSSRT_PER_CLASS(name) Operand{#name, "classes", args.name, 1, classes, 0}
  Run run{};
  run.args = args;
  run.hidden = add_matrix(buffers, LOSSRT_OPERAND(hidden, rows), desc.dtype, Buffers::kRead);
  run.weight = add_matrix(buffers, LOSSRT_OPERAND(weight, classes), desc.dtype, Buffers::kRead);
  if (desc.has_bias) {
    run.bias = add_matrix(buffers, LOSSRT_PER_CLASS(bias), desc.dtype, Buffers::kRead);
  } else {
    Buffers::refuse("bias", args.bias, "has_bias is 0");
  }
  run.hidden_gradient =
      add_gradient(buffers, desc, LOSSRT_OPERAND(hidden_gradient, rows), desc.hidden_gradient_kind);
  run.weight_gradient = add_gradient(buffers, desc, LOSSRT_OPERAND(weight_gradient, classes),
                                     desc.weight_gradient_kind);
  run.bias_gradient =
      add_gradient(buffers, desc, LOSSRT_PER_CLASS(bias_gradient), desc.bias_gradient_kind);
#undef LOSSRT_OPERAND
#undef LOSSRT_PER_CLASS

  if (buffers != nullptr) {
    buffers->add("targets", args.targets, rows * target_bytes(desc), target_bytes(desc),
                 Buffers::kRequired, Buffers::kRead);
    add_reduction_buffers(*buffers, desc, args, rows);
    cross_entropy::add_weights(*buffers, desc, args, rows, total_classes);
    cross_entropy::add_row_outputs(*buffers, desc, args, rows);
  }
  run.rows = row_params(desc, args, rows, total_classes);
  run.output = scalar_output(desc, args, run.rows.loss);
  run.output.divisor_output = args.divisor;
  return run;
}

}  // namespace lossrt::plans::linear_cross_entropy
