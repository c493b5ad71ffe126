// Derives a case's strides, descriptor, arguments and description.
#include "check/case.h"

#include <fmt/format.h>

#include <algorithm>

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

// Dense tensors keep the default stride of 0, so that its meaning is exercised too.
bool states_strides(const Case& test) {
  return std::ranges::any_of(
      std::initializer_list<Placement>{test.input_at, test.targets_at, test.gradient_at},
      [](const Placement& at) { return at.padding != 0 || at.batch_padding != 0; });
}

void set_strides(auto& fields, const CrossEntropyCase& test) {
  const auto [logits, targets, gradient] = views_of(test);
  fields.logits_batch_stride = logits.batch_stride;
  fields.logits_row_stride = logits.row_stride;
  fields.logits_class_stride = logits.column_stride;
  fields.targets_batch_stride = targets.batch_stride;
  fields.targets_row_stride = targets.row_stride;
  fields.targets_class_stride = test.is_soft() ? targets.column_stride : 0;
  if (test.options.pass == LOSSRT_PASS_FORWARD) return;
  fields.gradient_batch_stride = gradient.batch_stride;
  fields.gradient_row_stride = gradient.row_stride;
  fields.gradient_class_stride = gradient.column_stride;
}

void set_strides(auto& fields, const PointwiseCase& test) {
  const auto [input, targets, gradient] = views_of(test);
  fields.input_row_stride = input.row_stride;
  fields.targets_row_stride = targets.row_stride;
  if (test.options.pass != LOSSRT_PASS_FORWARD) fields.gradient_row_stride = gradient.row_stride;
}

void set_run_fields(auto& args, const auto& test) {
  if (test.surplus.rows != 0) args.rows = test.shape.rows;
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

// Names only what differs from the defaults.
class Description {
 public:
  explicit Description(const Shape& shape)
      : text_(fmt::format("[{}, {}, {}]", shape.batches, shape.rows, shape.columns)) {}

  void flag(const char* name, bool on) {
    if (on) text_ += fmt::format(" {}", name);
  }
  void number(const char* name, double value, double usual = 0) {
    if (value != usual) text_ += fmt::format(" {}={:g}", name, value);
  }
  void triple(const char* name, int64_t first, int64_t second, int64_t third) {
    if ((first | second | third) != 0) {
      text_ += fmt::format(" {}={{{},{},{}}}", name, first, second, third);
    }
  }
  void placement(const char* name, const Placement& at) {
    triple(name, at.misalignment, at.padding, at.batch_padding);
  }
  void shared(const auto& test) {
    number("reduction", test.options.reduction, -1);
    number("loss_type", test.options.loss_type);
    number("empty_mean", test.options.empty_mean);
    triple("surplus", test.surplus.batches, test.surplus.rows, test.surplus.columns);
    placement("input_at", test.input_at);
    placement("targets_at", test.targets_at);
    placement("gradient_at", test.gradient_at);
    flag("planned_strides", test.planned_strides);
    flag("in_place", test.in_place);
    flag("zero_padding", test.zero_padding);
    flag(test.broadcast_upstream ? "broadcast_upstream" : "upstream", !test.upstream.empty());
    flag("accumulate_loss", !test.prior_loss.empty());
    number("normalizer", test.normalizer.value_or(-1), -1);
    number("gradient_scale", test.gradient_scale.value_or(1) * test.gradient_scale_value, 1);
    flag("batch_invariant", test.preference.batch_invariant);
    flag("allow_compile", test.preference.allow_compile);
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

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

Views views_of(const PointwiseCase& test) { return views_in(test, LOSSRT_LAYOUT_CLASSES_LAST); }

lossrt_cross_entropy_desc descriptor_of(const CrossEntropyCase& test) {
  lossrt_cross_entropy_desc desc = test.options;
  const Shape planned = planned_shape(test);
  desc.batches = planned.batches;
  desc.rows = planned.rows;
  desc.classes = planned.columns;
  if (test.planned_strides) set_strides(desc, test);
  desc.has_normalizer = test.normalizer ? 1 : 0;
  desc.has_class_weights = test.class_weights.empty() ? 0 : 1;
  return desc;
}

lossrt_pointwise_desc descriptor_of(const PointwiseCase& test) {
  lossrt_pointwise_desc desc = test.options;
  const Shape planned = planned_shape(test);
  desc.rows = planned.rows;
  desc.columns = planned.columns;
  if (test.planned_strides) set_strides(desc, test);
  desc.has_normalizer = test.normalizer ? 1 : 0;
  return desc;
}

lossrt_cross_entropy_args arguments_of(const CrossEntropyCase& test) {
  auto args = tools::initialised(lossrt_cross_entropy_args_init);
  if (test.surplus.batches != 0) args.batches = test.shape.batches;
  if (test.surplus.columns != 0) args.classes = test.shape.columns;
  set_run_fields(args, test);
  return args;
}

lossrt_pointwise_args arguments_of(const PointwiseCase& test) {
  auto args = tools::initialised(lossrt_pointwise_args_init);
  if (test.surplus.columns != 0) args.columns = test.shape.columns;
  set_run_fields(args, test);
  return args;
}

void round_to_storage(CrossEntropyCase& test) {
  round_shared(test, test.options.dtype, test.options.loss_type);
  for (auto* values :
       {&test.class_weights, &test.row_weights, &test.upstream_lse, &test.upstream_entropy}) {
    round_all(tools::real_dtype(test.options.dtype), *values);
  }
}

void round_to_storage(PointwiseCase& test) {
  round_shared(test, test.options.dtype, test.options.loss_type);
}

std::string describe(const CrossEntropyCase& test) {
  Description description(test.shape);
  description.shared(test);
  description.number("layout", test.options.layout);
  description.number("target_kind", test.options.target_kind);
  description.number("invalid_target", test.options.invalid_target);
  description.number("ignore_index", static_cast<double>(test.options.ignore_index), -100);
  description.number("label_smoothing", test.options.label_smoothing);
  description.number("z_loss", test.options.z_loss);
  description.number("softcap", test.options.softcap);
  description.number("logit_scale", test.options.logit_scale, 1);
  description.flag("has_entropy", test.options.has_entropy != 0);
  description.flag("has_argmax", test.options.has_argmax != 0);
  description.flag("class_weights", !test.class_weights.empty());
  description.flag("row_weights", !test.row_weights.empty());
  description.flag("upstream_lse", !test.upstream_lse.empty());
  description.flag("upstream_entropy", !test.upstream_entropy.empty());
  return description.text();
}

std::string describe(const PointwiseCase& test) {
  Description description(test.shape);
  description.shared(test);
  description.number("beta", test.options.beta, 1);
  return description.text();
}

}  // namespace lossrt::check
