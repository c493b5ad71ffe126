// Validation of a cross entropy, and the kernel parameters of a run.
#include "plans/cross_entropy/problem.h"

#include <limits>

#include "plans/reduction.h"

namespace lossrt::plans::cross_entropy {
namespace {

namespace device = kernels::cross_entropy;
using kernels::make_constant;

// Scales in this range, and their ratio, are normal numbers in f32.
constexpr double kLeastScale = 1e-18;
constexpr double kMostScale = 1e18;

struct Extents {
  int64_t batches, rows, classes;
};

struct Strides {
  int64_t batch, row, of_class;
};

struct TensorNames {
  const char *tensor, *batch_stride, *row_stride, *class_stride;

  Layout::Names lines_of(int32_t layout) const {
    return {tensor, batch_stride, layout == LOSSRT_LAYOUT_CLASSES_LAST ? row_stride : class_stride};
  }
};

#define LOSSRT_NAMES(tensor) \
  TensorNames{#tensor, #tensor "_batch_stride", #tensor "_row_stride", #tensor "_class_stride"}
#define LOSSRT_STRIDES(tensor)                                             \
  Strides {                                                                \
    run_stride(args.tensor##_batch_stride, desc.tensor##_batch_stride),    \
        run_stride(args.tensor##_row_stride, desc.tensor##_row_stride),    \
        run_stride(args.tensor##_class_stride, desc.tensor##_class_stride) \
  }

int target_bytes(const Desc& desc) {
  switch (desc.target_kind) {
    case LOSSRT_TARGET_INDEX_I64: return 8;
    case LOSSRT_TARGET_INDEX_I32: return 4;
    case LOSSRT_TARGET_INDEX_U8: return 1;
    default: return element_bytes(desc.dtype);
  }
}

// Of a tensor that has a value for every class.
Layout class_layout(const Desc& desc, const Extents& extents, const Strides& strides,
                    const TensorNames& names) {
  const bool last = desc.layout == LOSSRT_LAYOUT_CLASSES_LAST;
  check_range(last ? names.class_stride : names.row_stride, last ? strides.of_class : strides.row,
              0, 1);
  return Layout{
      extents.batches, last ? extents.rows : extents.classes, last ? extents.classes : extents.rows,
      strides.batch,   last ? strides.row : strides.of_class, element_bytes(desc.dtype)}
      .resolved(names.lines_of(desc.layout));
}

Layout index_layout(const Desc& desc, const Extents& extents, const Strides& strides) {
  check_range("targets_class_stride", strides.of_class, 0, 1);
  return Layout{extents.batches, extents.rows, 1, strides.batch, strides.row, target_bytes(desc)}
      .resolved(LOSSRT_NAMES(targets).lines_of(LOSSRT_LAYOUT_CLASSES_LAST));
}

device::Tensor tensor_of(const void* data, const Layout& layout, bool rows_are_lines) {
  // Kernels write only through the gradient's.
  auto* const begin = static_cast<kernels::u8*>(const_cast<void*>(data));
  return {begin, begin == nullptr ? nullptr : begin + layout.bytes, layout.batch_stride,
          rows_are_lines ? layout.line_stride : 1, rows_are_lines ? 1 : layout.line_stride};
}

// Batches that continue one another are just more rows, which the narrow walk copies at a stretch.
void merge_batches(device::Params& params) {
  const std::array tensors{&params.logits, &params.targets, &params.gradient};
  for (const device::Tensor* tensor : tensors) {
    if (tensor->batch_stride != params.rows * tensor->row_stride) return;
  }
  params.rows *= params.batches;
  params.batches = 1;
}

void add_optional_buffers(Buffers& buffers, const Desc& desc, const Args& args,
                          const Extents& extents) {
  const int real = element_bytes(real_dtype(desc.dtype));
  const int64_t rows = extents.batches * extents.rows;
  // `refusal` is why the plan cannot use the buffer, or null.
  const auto add = [&](const char* field, const void* data, int64_t count, int element,
                       Buffers::Direction direction, const char* refusal) {
    if (data == nullptr) return;
    if (refusal != nullptr) Buffers::refuse(field, data, refusal);
    buffers.add(field, data, count * element, element, Buffers::kOptional, direction);
  };
  const char* const no_gradient = has_gradient(desc) ? nullptr : "the plan's pass is forward";
  const char* const no_loss = has_loss(desc) ? nullptr : "the plan's pass is backward";
  const auto unless = [](bool condition, const char* refusal, const char* otherwise) {
    return condition ? otherwise : refusal;
  };

  if (desc.has_class_weights) {
    buffers.add("class_weights", args.class_weights, extents.classes * real, real,
                Buffers::kRequired, Buffers::kRead);
  } else {
    Buffers::refuse("class_weights", args.class_weights, "has_class_weights is 0");
  }
  add("row_weights", args.row_weights, rows, real, Buffers::kRead, nullptr);
  add("upstream_lse", args.upstream_lse, rows, real, Buffers::kRead, no_gradient);
  add("upstream_entropy", args.upstream_entropy, rows, real, Buffers::kRead,
      unless(desc.has_entropy, "has_entropy is 0", no_gradient));
  add("row_losses", args.row_losses, rows, real, Buffers::kWritten, no_loss);
  add("lse", args.lse, rows, real, Buffers::kWritten, no_loss);
  add("z_terms", args.z_terms, rows, real, Buffers::kWritten, no_loss);
  add("entropy", args.entropy, rows, real, Buffers::kWritten,
      unless(desc.has_entropy, "has_entropy is 0", no_loss));
  add("argmax", args.argmax, rows, sizeof(int64_t), Buffers::kWritten,
      unless(desc.has_argmax, "has_argmax is 0", no_loss));
  add("divisor", args.divisor, 1, real, Buffers::kWritten,
      unless(desc.reduction == LOSSRT_REDUCTION_MEAN, "the reduction is not mean", no_loss));
  add("invalid_count", args.invalid_count, 1, sizeof(int64_t), Buffers::kWritten, nullptr);
}

void set_options(device::Params& params, const Desc& desc, const Args& args) {
  const double score_scale = desc.softcap != 0 ? desc.softcap : desc.logit_scale;
  params.features = features_of(desc);
  params.ignore_index = desc.ignore_index;
  params.target_bytes = target_bytes(desc);
  params.invalid_target = static_cast<device::InvalidTarget>(desc.invalid_target);
  params.cap_scale = make_constant(desc.logit_scale / score_scale);
  params.score_scale = make_constant(score_scale);
  params.exponent_scale = make_constant(score_scale * kernels::kLog2E);
  params.logit_scale = make_constant(desc.logit_scale);
  params.target_mass = make_constant(1 - desc.label_smoothing);
  params.uniform_mass = make_constant(desc.label_smoothing / params.classes);
  params.z_loss = make_constant(desc.z_loss);

  params.class_weights = args.class_weights;
  params.row_weights = args.row_weights;
  params.upstream_lse = args.upstream_lse;
  params.upstream_entropy = args.upstream_entropy;
  params.row_losses = args.row_losses;
  params.lse = args.lse;
  params.entropy = args.entropy;
  params.z_terms = args.z_terms;
  params.argmax = args.argmax;
  params.invalid_count = args.invalid_count;
  params.has_extras = desc.z_loss != 0 || desc.invalid_target == LOSSRT_INVALID_TARGET_TOP;
  for (const void* extra : std::initializer_list<const void*>{
           args.row_weights, args.upstream_lse, args.upstream_entropy, args.row_losses, args.lse,
           args.entropy, args.z_terms, args.argmax}) {
    params.has_extras = params.has_extras || extra != nullptr;
  }
}

}  // namespace

Desc default_desc() {
  Desc desc{};
  desc.size = sizeof desc;
  desc.batches = 1;
  desc.ignore_index = -100;
  desc.logit_scale = 1;
  desc.dtype = LOSSRT_DTYPE_F32;
  desc.reduction = LOSSRT_REDUCTION_MEAN;
  return desc;
}

Args default_args() {
  Args args{};
  args.size = sizeof args;
  args.normalizer_value = std::numeric_limits<double>::quiet_NaN();
  args.gradient_scale_value = 1;
  args.batches = args.rows = args.classes = LOSSRT_AS_PLANNED;
  return args;
}

void check(const Desc& desc) {
  check_reduction(desc);
  check_enum("target_kind", desc.target_kind, LOSSRT_TARGET_INDEX_I64, LOSSRT_TARGET_SOFT);
  check_enum("layout", desc.layout, LOSSRT_LAYOUT_CLASSES_LAST, LOSSRT_LAYOUT_CLASSES_MIDDLE);
  check_enum("invalid_target", desc.invalid_target, LOSSRT_INVALID_TARGET_REPORT,
             LOSSRT_INVALID_TARGET_TOP);
  check_flag("has_class_weights", desc.has_class_weights);
  check_flag("has_entropy", desc.has_entropy);
  check_flag("has_argmax", desc.has_argmax);
  check_range("batches", desc.batches, 0);
  check_range("rows", desc.rows, 0);
  check_range("classes", desc.classes, 1, INT32_MAX);
  check_number("label_smoothing", desc.label_smoothing, 0, 1);
  check_number("z_loss", desc.z_loss, 0, kMostScale);
  check_number("logit_scale", desc.logit_scale, kLeastScale, kMostScale);
  check_optional_number("softcap", desc.softcap, kLeastScale, kMostScale);
  if (desc.invalid_target == LOSSRT_INVALID_TARGET_TOP &&
      (has_gradient(desc) || desc.has_class_weights || desc.label_smoothing != 0 ||
       desc.z_loss != 0)) {
    fail(
        LOSSRT_STATUS_INCONSISTENT,
        "invalid_target is top, which needs pass forward and no class weights (has_class_weights), "
        "label_smoothing or z_loss");
  }
  // Room for the widest per-row output, and for a workspace.
  checked_product("the per-row outputs", checked_product("rows", desc.batches, desc.rows), 32);
  bind(desc, default_args(), nullptr);
}

uint32_t features_of(const Desc& desc) {
  uint32_t features = 0;
  if (is_soft(desc)) features |= device::kSoftTargets;
  if (desc.label_smoothing != 0) features |= device::kSmoothing;
  if (desc.has_class_weights && features != 0) features |= device::kWeightedMass;
  if (desc.softcap != 0) features |= device::kSoftcap;
  if (desc.has_entropy) features |= device::kEntropy;
  if (desc.has_argmax && has_loss(desc)) features |= device::kArgmax;
  return features;
}

bool counts_first(const Desc& desc) {
  return has_gradient(desc) && desc.reduction == LOSSRT_REDUCTION_MEAN && !desc.has_normalizer &&
         !is_soft(desc);
}

Run bind(const Desc& desc, const Args& args, Buffers* buffers) {
  const Extents extents{run_extent("batches", args.batches, desc.batches),
                        run_extent("rows", args.rows, desc.rows),
                        run_extent("classes", args.classes, desc.classes, 1)};
  const int64_t rows = extents.batches * extents.rows;
  const bool last = desc.layout == LOSSRT_LAYOUT_CLASSES_LAST;
  const Layout logits = class_layout(desc, extents, LOSSRT_STRIDES(logits), LOSSRT_NAMES(logits));
  const Layout targets =
      is_soft(desc) ? class_layout(desc, extents, LOSSRT_STRIDES(targets), LOSSRT_NAMES(targets))
                    : index_layout(desc, extents, LOSSRT_STRIDES(targets));
  const Layout gradient = has_gradient(desc) ? class_layout(desc, extents, LOSSRT_STRIDES(gradient),
                                                            LOSSRT_NAMES(gradient))
                                             : logits;

  if (args.zero_padding && !last) {
    fail(LOSSRT_STATUS_INCONSISTENT, "zero_padding is 1; it needs the layout classes last");
  }
  const Layout::Names gradient_names = LOSSRT_NAMES(gradient).lines_of(desc.layout);
  const Layout written = args.zero_padding ? gradient.with_padding(gradient_names) : gradient;
  if (has_gradient(desc)) written.check_distinct(gradient_names);

  if (buffers != nullptr) {
    buffers->add_input_and_gradient("logits", args.logits, logits, args.gradient,
                                    has_gradient(desc) ? &written : nullptr);
    buffers->add("targets", args.targets, targets.bytes, targets.element_bytes, Buffers::kRequired,
                 Buffers::kRead);
    add_reduction_buffers(*buffers, desc, args, rows);
    add_optional_buffers(*buffers, desc, args, extents);
  }

  Run run{};
  device::Params& params = run.params;
  params.logits = tensor_of(args.logits, logits, last);
  params.targets = tensor_of(args.targets, targets, last || !is_soft(desc));
  params.gradient = tensor_of(args.gradient, gradient, last);
  params.batches = rows == 0 ? 0 : extents.batches;
  params.rows = extents.rows;
  params.classes = static_cast<int32_t>(extents.classes);
  merge_batches(params);
  set_options(params, desc, args);
  params.loss = loss_params(desc, args, is_soft(desc) ? rows : -1);
  params.is_bare = !params.has_extras && desc.reduction != LOSSRT_REDUCTION_NONE;
  run.output = scalar_output(desc, args, params.loss);
  run.output.divisor_output = args.divisor;
  if (args.zero_padding) run.padding = gradient.padding(args.gradient);
  return run;
}

}  // namespace lossrt::plans::cross_entropy
