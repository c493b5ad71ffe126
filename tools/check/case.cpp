// Derives a case's strides, descriptor, arguments and stored values.
#include "check/case.h"

#include "check/format.h"
#include "device/elements.h"

namespace lossrt::check {
namespace {

Shape planned_shape(const Case& test) {
  return {test.shape.batches + test.surplus.batches, test.shape.rows + test.surplus.rows,
          test.shape.columns + test.surplus.columns};
}

// The extents that the strides must leave room for.
Shape room_of(const Case& test) { return test.planned_strides ? planned_shape(test) : test.shape; }

View view_of(const Shape& shape, const Shape& room, const Placement& at, int32_t layout) {
  if (layout == LOSSRT_LAYOUT_CLASSES_MIDDLE) {
    const int64_t stride = room.rows + at.padding;
    return {shape, room.columns * stride + at.batch_padding, 1, stride};
  }
  const int64_t stride = room.columns + at.padding;
  return {shape, room.rows * stride + at.batch_padding, stride, 1};
}

Views views_in(const Case& test, int32_t layout) {
  const auto view = [&](const Placement& at) {
    return view_of(test.shape, room_of(test), at, layout);
  };
  return {view(test.input_at), view(test.targets_at),
          view(test.in_place ? test.input_at : test.gradient_at)};
}

bool is_padded(const Placement& at) { return at.padding != 0 || at.batch_padding != 0; }

// Dense tensors keep the default stride of 0, so that its meaning is exercised too.
bool states_strides(const Case& test) {
  return is_padded(test.input_at) || is_padded(test.targets_at) || is_padded(test.gradient_at);
}

bool states_strides(const PointwiseCase& test) {
  return states_strides(static_cast<const Case&>(test)) || is_padded(test.weights_at) ||
         is_padded(test.targets_gradient_at);
}

void set_strides(auto& fields, const CrossEntropyCase& test) {
  const Views views = views_of(test);
  fields.logits_batch_stride = views.input.batch_stride;
  fields.logits_row_stride = views.input.row_stride;
  fields.logits_class_stride = views.input.column_stride;
  fields.targets_batch_stride = views.targets.batch_stride;
  fields.targets_row_stride = views.targets.row_stride;
  fields.targets_class_stride = test.is_soft() ? views.targets.column_stride : 0;
  if (test.options.pass == LOSSRT_PASS_FORWARD) return;
  fields.gradient_batch_stride = views.gradient.batch_stride;
  fields.gradient_row_stride = views.gradient.row_stride;
  fields.gradient_class_stride = views.gradient.column_stride;
}

void set_strides(auto& fields, const DivergenceCase& test) {
  const Views views = views_of(test);
  fields.logits_batch_stride = views.input.batch_stride;
  fields.logits_row_stride = views.input.row_stride;
  fields.teacher_batch_stride = views.targets.batch_stride;
  fields.teacher_row_stride = views.targets.row_stride;
  if (test.options.pass == LOSSRT_PASS_FORWARD) return;
  fields.gradient_batch_stride = views.gradient.batch_stride;
  fields.gradient_row_stride = views.gradient.row_stride;
}

void set_strides(auto& fields, const PointwiseCase& test) {
  const Views views = views_of(test);
  fields.input_row_stride = views.input.row_stride;
  fields.targets_row_stride = views.targets.row_stride;
  fields.weights_row_stride = views.weights.row_stride;
  if (test.options.pass == LOSSRT_PASS_FORWARD) return;
  fields.gradient_row_stride = views.gradient.row_stride;
  fields.targets_gradient_row_stride = views.targets_gradient.row_stride;
}

auto shared_descriptor(const auto& test) {
  auto desc = test.options;
  const Shape planned = planned_shape(test);
  desc.rows = planned.rows;
  if constexpr (requires { desc.classes; }) {
    desc.batches = planned.batches;
    desc.classes = planned.columns;
  } else {
    desc.columns = planned.columns;
  }
  if (test.planned_strides) set_strides(desc, test);
  desc.has_normalizer = test.normalizer ? 1 : 0;
  return desc;
}

void set_run_fields(auto& args, const auto& test) {
  if (test.surplus.rows != 0) args.rows = test.shape.rows;
  if constexpr (requires { args.classes; }) {
    if (test.surplus.batches != 0) args.batches = test.shape.batches;
    if (test.surplus.columns != 0) args.classes = test.shape.columns;
  } else {
    if (test.surplus.columns != 0) args.columns = test.shape.columns;
  }
  if (!test.planned_strides && states_strides(test)) set_strides(args, test);
  if (test.normalizer && !test.normalizer_in_memory) args.normalizer_value = *test.normalizer;
  args.gradient_scale_value = test.gradient_scale_value;
  args.accumulate_loss = !test.prior_loss.empty();
  args.broadcast_upstream = test.broadcast_upstream;
  args.zero_padding = test.zero_padding;
}

void round_all(int32_t dtype, std::vector<double>& values) {
  for (double& value : values) value = tools::round_to(dtype, value);
}

void round_shared(Case& test, int32_t dtype, int32_t loss_type) {
  round_all(dtype, test.input);
  round_all(dtype, test.targets);
  round_all(loss_dtype_of(dtype, loss_type), test.upstream);
  round_all(loss_dtype_of(dtype, loss_type), test.prior_loss);
  for (std::optional<double>* scalar : {&test.normalizer, &test.gradient_scale}) {
    if (*scalar) *scalar = tools::round_to(tools::real_dtype(dtype), **scalar);
  }
}

}  // namespace

lossrt_preference Preference::to_abi() const {
  auto preference = tools::initialised(lossrt_preference_init);
  preference.sku = sku.empty() ? nullptr : sku.c_str();
  preference.max_workspace_bytes = max_workspace_bytes;
  preference.batch_invariant = batch_invariant ? 1 : 0;
  preference.allow_compile = allow_compile ? 1 : 0;
  return preference;
}

int64_t View::span() const {
  if (shape.elements() == 0) return 0;
  return (shape.batches - 1) * batch_stride + (shape.rows - 1) * row_stride +
         (shape.columns - 1) * column_stride + 1;
}

Views views_of(const CrossEntropyCase& test) {
  Views views = views_in(test, test.options.layout);
  if (!test.is_soft()) {
    views.targets = view_of({test.shape.batches, test.shape.rows, 1}, {1, room_of(test).rows, 1},
                            test.targets_at, test.options.layout);
  }
  return views;
}

Views views_of(const DivergenceCase& test) { return views_in(test, LOSSRT_LAYOUT_CLASSES_LAST); }

Views views_of(const PointwiseCase& test) {
  const auto view = [&](const Placement& at) {
    return view_of(test.shape, room_of(test), at, LOSSRT_LAYOUT_CLASSES_LAST);
  };
  Views views = views_in(test, LOSSRT_LAYOUT_CLASSES_LAST);
  views.weights = view(test.weights_at);
  if (test.broadcast_weights) views.weights.shape.rows = 1;
  views.targets_gradient = view(test.targets_in_place ? test.targets_at : test.targets_gradient_at);
  return views;
}

lossrt_cross_entropy_desc descriptor_of(const CrossEntropyCase& test) {
  auto desc = shared_descriptor(test);
  desc.has_class_weights = test.class_weights.empty() ? 0 : 1;
  return desc;
}

lossrt_divergence_desc descriptor_of(const DivergenceCase& test) {
  auto desc = shared_descriptor(test);
  desc.has_row_mask = test.row_mask.empty() ? 0 : 1;
  return desc;
}

lossrt_pointwise_desc descriptor_of(const PointwiseCase& test) {
  auto desc = shared_descriptor(test);
  desc.has_weights = test.weights.empty() ? 0 : 1;
  desc.has_pos_weights = test.pos_weights.empty() ? 0 : 1;
  return desc;
}

lossrt_cross_entropy_args arguments_of(const CrossEntropyCase& test) {
  auto args = tools::initialised(lossrt_cross_entropy_args_init);
  set_run_fields(args, test);
  args.step = test.shard.step;
  args.first_class = test.shard.first_class;
  args.total_classes = test.shard.total_classes;
  args.accumulate_statistics = test.shard.accumulate ? 1 : 0;
  return args;
}

lossrt_divergence_args arguments_of(const DivergenceCase& test) {
  auto args = tools::initialised(lossrt_divergence_args_init);
  set_run_fields(args, test);
  return args;
}

lossrt_pointwise_args arguments_of(const PointwiseCase& test) {
  auto args = tools::initialised(lossrt_pointwise_args_init);
  set_run_fields(args, test);
  args.broadcast_weights = test.broadcast_weights ? 1 : 0;
  args.broadcast_pos_weights = test.broadcast_pos_weights ? 1 : 0;
  return args;
}

int32_t weights_dtype_of(const PointwiseCase& test) {
  return loss_dtype_of(test.options.dtype, test.options.weights_type);
}

void round_to_storage(CrossEntropyCase& test) {
  round_shared(test, test.options.dtype, test.options.loss_type);
  for (auto* values :
       {&test.class_weights, &test.row_weights, &test.upstream_lse, &test.upstream_entropy}) {
    round_all(tools::real_dtype(test.options.dtype), *values);
  }
}

void round_to_storage(DivergenceCase& test) {
  round_shared(test, test.options.dtype, test.options.loss_type);
  round_all(tools::real_dtype(test.options.dtype), test.row_weights);
}

void round_to_storage(PointwiseCase& test) {
  round_shared(test, test.options.dtype, test.options.loss_type);
  round_all(weights_dtype_of(test), test.weights);
  round_all(tools::real_dtype(test.options.dtype), test.pos_weights);
}

}  // namespace lossrt::check
