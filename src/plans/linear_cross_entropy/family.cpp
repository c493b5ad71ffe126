// A linear cross entropy's checks, its operands, and the matrices of a run.
#include "plans/linear_cross_entropy/family.h"

#include <cmath>

#include "plans/cross_entropy/variants.h"

namespace lossrt::plans::linear_cross_entropy {
namespace {

using Desc = LinearCrossEntropy::Desc;
using Args = LinearCrossEntropy::Args;
using cross_entropy::target_type;

void check_gradient_kind(const Desc& desc, const char* field, int32_t kind) {
  check_enum(field, kind, LOSSRT_GRADIENT_NONE, LOSSRT_GRADIENT_ACCUMULATED);
  if (kind != LOSSRT_GRADIENT_NONE && !has_gradient(desc)) {
    fail(LOSSRT_STATUS_INCONSISTENT, "{} is {}, but a forward pass has no gradient", field, kind);
  }
}

int64_t slots_of(int64_t rows, int64_t bound) { return bound != 0 ? std::min(rows, bound) : rows; }

// Only gradients are written through it.
linear::Matrix matrix_of(const Operand& operand) {
  const Layout& layout = operand.layout;
  return {const_cast<void*>(operand.data), layout.lines, layout.width, layout.line_stride,
          static_cast<kernels::Dtype>(layout.type)};
}

kernels::products::RowParams row_params(const Desc& desc, const Args& args, int64_t rows,
                                        int64_t total_classes) {
  constexpr double kLargestF16 = 65504;
  const double most_score = desc.softcap != 0 ? desc.softcap : kLargestF16 * desc.logit_scale;
  const double most_z_mass = 2 * desc.z_loss * (most_score + kernels::products::kMostLogClasses);
  kernels::products::RowParams params{};
  params.rows = rows;
  params.targets = {
      .indices = {static_cast<kernels::u8*>(const_cast<void*>(args.targets)), nullptr, 0, 1, 1},
      .ignore_index = desc.ignore_index,
      .class_weights = args.class_weights,
      .classes = static_cast<int32_t>(total_classes),
      .index_bytes = element_bytes(target_type(desc)),
      .counts_others = desc.invalid_target == LOSSRT_INVALID_TARGET_TOP,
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

Desc LinearCrossEntropy::default_desc() {
  auto desc = cross_entropy::desc_with_default_options<Desc>();
  desc.logits_type = LOSSRT_VALUE_TYPE_INPUT;
  return desc;
}

Args LinearCrossEntropy::default_args() {
  auto args = args_with_default_reduction<Args>();
  args.rows = args.classes = args.total_classes = LOSSRT_AS_PLANNED;
  return args;
}

void LinearCrossEntropy::check(const Desc& desc) {
  check_range("rows", desc.rows, 0, INT32_MAX);
  check_range("max_kept_rows", desc.max_kept_rows, 0);
  check_range("features", desc.features, 1, INT32_MAX);
  cross_entropy::check_options(desc);
  if (desc.target_kind == LOSSRT_TARGET_SOFT) {
    fail(LOSSRT_STATUS_INCONSISTENT, "target_kind is soft; a linear cross entropy takes indices");
  }
  check_enum("logits_type", desc.logits_type, LOSSRT_VALUE_TYPE_REAL, LOSSRT_VALUE_TYPE_INPUT);
  check_enum("weight_sum_type", desc.weight_sum_type, LOSSRT_VALUE_TYPE_REAL,
             LOSSRT_VALUE_TYPE_INPUT);
  check_reserved(desc.reserved);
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
}

linear::Layer LinearCrossEntropy::layer_of(const Desc& desc) {
  return {
      .rows = slots_of(desc.rows, desc.max_kept_rows),
      .features = desc.features,
      .classes = desc.classes,
      .given_rows = desc.rows,
      .skips_rows = desc.max_kept_rows != 0,
      .dtype = desc.dtype,
      .logits_dtype = value_dtype(desc.logits_type, desc.dtype),
      .has_bias = desc.has_bias != 0,
      .hidden_gradient = desc.hidden_gradient_kind,
      .weight_gradient = desc.weight_gradient_kind,
      .bias_gradient = desc.bias_gradient_kind,
      .has_dense_weight_gradient = desc.weight_gradient_row_stride <= desc.features,
      .sums_weight_narrowly =
          desc.weight_gradient_kind == LOSSRT_GRADIENT_INPUT &&
          value_dtype(desc.weight_sum_type, desc.dtype) != real_dtype(desc.dtype),
      .has_loss = has_loss(desc),
      .has_scalar_loss = has_scalar_loss(desc),
      .has_entropy = desc.has_entropy != 0,
      .is_sharded = desc.shards != 0,
      .record_bytes = cross_entropy::record_bytes(desc.dtype),
  };
}

lossrt_guarantee LinearCrossEntropy::guarantee_of(const Desc& desc, int32_t logits_dtype,
                                                  int64_t merges, int64_t row_chunks) {
  const linear::Layer layer = layer_of(desc);
  lossrt_guarantee guarantee = cross_entropy::guarantee_of(desc, logits_dtype);
  const double unit = unit_roundoff(layer.real());
  // In any order, and also if each addition truncates, as a tensor core's does.
  const auto of_sum = [&](int64_t terms) { return 2 * unit * static_cast<double>(terms + 2); };
  guarantee.accumulator_dtype = layer.real();
  // cuBLASLt does not promise to add the bias before it rounds.
  const int roundings = 1 + desc.has_bias;
  guarantee.logit_relative = of_sum(layer.features) + (roundings * unit_roundoff(logits_dtype));
  guarantee.product_relative = of_sum(std::max(layer.rows, layer.classes));
  if (layer.sums_weight_narrowly && row_chunks > 1) {
    guarantee.accumulator_dtype = layer.dtype;
    const double growth = std::pow(1 + unit_roundoff(layer.dtype), row_chunks - 1);
    guarantee.product_relative = ((1 + guarantee.product_relative) * growth) - 1;
  }

  const double of_merges = 8 * unit * static_cast<double>(merges);
  guarantee.loss_relative += of_merges;
  guarantee.statistic_absolute += of_merges;
  guarantee.gradient_relative += of_merges;
  guarantee.gradient_cancellation += of_merges;
  return guarantee;
}

void LinearCrossEntropy::list_operands(const Desc& desc, const Args& args, const Needs& needs,
                                       Operands& operands) {
  const int64_t rows = run_extent("rows", args.rows, desc.rows);
  const auto [first_class, classes, total_classes] = rows::bind_classes(desc, args);
  check_reduction_flags(desc, args);
  run_extent("max_kept_rows", args.max_kept_rows, desc.max_kept_rows);
  check_range("max_kept_rows", args.max_kept_rows, 0);
  const linear::Layer layer = layer_of(desc);
  // A tensor that the plan lacks has no stride.
#define LOSSRT_MATRIX(tensor, type, lines, exists)                                                \
  LOSSRT_FIELD(tensor),                                                                           \
      Layout{type, 1, lines, desc.features, 0, (exists) ? desc.tensor##_row_stride : 0}.resolved( \
          {#tensor, "", #tensor "_row_stride"})
#define LOSSRT_GRADIENT(tensor, lines) \
  LOSSRT_MATRIX(tensor, layer.gradient_dtype(layer.tensor), lines, layer.tensor != 0)
  const auto of_kind = [&](Operand& gradient, int32_t kind) {
    gradient.only_if(kind != LOSSRT_GRADIENT_NONE, "its kind is none")
        .accumulated_if(kind == LOSSRT_GRADIENT_ACCUMULATED, "an accumulated gradient");
  };
  operands.input(LOSSRT_MATRIX(hidden, desc.dtype, rows, true));
  operands.input(LOSSRT_MATRIX(weight, desc.dtype, classes, true));
  operands.input(LOSSRT_FIELD(bias), Layout::dense(desc.dtype, classes))
      .only_if(desc.has_bias, "has_bias is 0");
  of_kind(operands.output(LOSSRT_GRADIENT(hidden_gradient, rows)), layer.hidden_gradient);
  of_kind(operands.output(LOSSRT_GRADIENT(weight_gradient, classes)), layer.weight_gradient);
  of_kind(operands.output(LOSSRT_FIELD(bias_gradient),
                          Layout::dense(layer.gradient_dtype(layer.bias_gradient), classes)),
          layer.bias_gradient);
#undef LOSSRT_MATRIX
#undef LOSSRT_GRADIENT
  operands.input(LOSSRT_FIELD(targets),
                 Layout{target_type(desc), 1, rows, 1}.resolved({"targets", "", ""}));
  const Layout per_row = Layout::dense(layer.real(), rows);
  cross_entropy::list_weights(desc, args, per_row, total_classes, operands);
  cross_entropy::list_outputs(desc, args, per_row, operands);
  operands.output(LOSSRT_FIELD(excess_count), Layout::dense(LOSSRT_ELEMENT_I64, 1))
      .optional()
      .only_if(layer.skips_rows, "max_kept_rows is 0")
      .accumulated_if(true, "excess_count");
  rows::list_shard_operands(desc, args, needs, operands);
}

LinearCrossEntropy::Run LinearCrossEntropy::bind(const Desc& desc, const Args& args,
                                                 const Operands& operands) {
  const rows::ClassRange classes = rows::bind_classes(desc, args);
  const linear::Matrix hidden = matrix_of(operands[args.hidden]);
  const auto per_row = row_params(desc, args, hidden.rows, classes.total);
  kernels::products::KeptParams kept{};
  kept.rows = hidden.rows;
  kept.slots = static_cast<int32_t>(
      slots_of(hidden.rows, args.max_kept_rows != 0 ? args.max_kept_rows : desc.max_kept_rows));
  kept.targets = per_row.targets;
  kept.row_weights = args.row_weights;
  kept.reports_invalid = desc.invalid_target == LOSSRT_INVALID_TARGET_REPORT;
  kept.invalid_count = args.invalid_count;
  kept.excess_count = args.excess_count;
  const linear::Run layer{
      .hidden = hidden,
      .weight = matrix_of(operands[args.weight]),
      .bias = matrix_of(operands[args.bias]),
      .hidden_gradient = matrix_of(operands[args.hidden_gradient]),
      .weight_gradient = matrix_of(operands[args.weight_gradient]),
      .bias_gradient = matrix_of(operands[args.bias_gradient]),
      .rows = per_row,
      .output = scalar_output(desc, args, per_row.loss),
      .kept = kept,
      .step = args.step,
      .first_class = classes.first,
      .own_statistics = args.own_statistics,
      .all_statistics = args.all_statistics,
  };
  return {layer, cross_entropy::params_of(desc, args, classes)};
}

}  // namespace lossrt::plans::linear_cross_entropy
