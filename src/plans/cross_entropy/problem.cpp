// Validation of a cross entropy, and the kernel parameters of a run.
#include "plans/cross_entropy/problem.h"

#include "kernels/cross_entropy/variant.h"
#include "plans/walks/tensors.h"

namespace lossrt::plans::cross_entropy {
namespace {

namespace device = kernels::cross_entropy;
using kernels::make_constant;

using walks::tensor_of;

static_assert(sizeof(device::Record<device::Variant<float, 0>>) == 32 &&
                  sizeof(device::Record<device::Variant<double, 0>>) == 64,
              "see record_bytes");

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

// A shard's step 0 writes its statistics, and step 1 reads those of all shards.
device::Exchange exchange_of(const Desc& desc, const Args& args) {
  check_flag("accumulate_statistics", args.accumulate_statistics);
  if (desc.shards == 0) {
    refuse_unsharded("accumulate_statistics", args.accumulate_statistics, 0);
    return {};
  }
  const auto first_class = static_cast<int32_t>(args.first_class);
  if (args.step == 0) {
    return {nullptr, 0, 0, 0, first_class, args.own_statistics, args.accumulate_statistics != 0};
  }
  return {args.all_statistics,
          1,
          desc.batches * desc.rows,
          static_cast<int32_t>(desc.shards),
          first_class,
          nullptr,
          false};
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
  params.uniform_mass = make_constant(desc.label_smoothing / params.total_classes);
  params.z_loss = make_constant(desc.z_loss);

  params.class_weights = args.class_weights;
  if (args.class_weights != nullptr) {
    params.own_class_weights = static_cast<const char*>(args.class_weights) +
                               (args.first_class * element_bytes(real_dtype(desc.dtype)));
  }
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
  auto args = args_with_default_reduction<Args>();
  args.batches = args.rows = args.classes = args.total_classes = LOSSRT_AS_PLANNED;
  return args;
}

void check(const Desc& desc) {
  check_options(desc);
  check_enum("target_kind", desc.target_kind, LOSSRT_TARGET_INDEX_I64, LOSSRT_TARGET_SOFT);
  check_enum("layout", desc.layout, LOSSRT_LAYOUT_CLASSES_LAST, LOSSRT_LAYOUT_CLASSES_MIDDLE);
  check_range("batches", desc.batches, 0);
  check_range("rows", desc.rows, 0);
  if (desc.shards != 0 && desc.layout != LOSSRT_LAYOUT_CLASSES_LAST) {
    fail(LOSSRT_STATUS_INCONSISTENT, "shards is {}; it needs the layout classes last", desc.shards);
  }
  // Room for the widest per-row output, for a workspace, and for all shards' statistics.
  checked_product("the per-row outputs", checked_product("rows", desc.batches, desc.rows),
                  32 + (desc.shards * record_bytes(desc)));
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

Run bind(const Desc& desc, const Args& args, Buffers* buffers) {
  const ClassRange classes = bind_classes(desc, args);
  const Extents extents{run_extent("batches", args.batches, desc.batches),
                        run_extent("rows", args.rows, desc.rows), classes.count};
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

  // A shard's first step ignores all that the statistics do not depend on.
  const bool finishes = desc.shards == 0 || args.step != 0;
  void* const gradient_data = finishes ? args.gradient : nullptr;
  if (buffers != nullptr) {
    add_shard_buffers(*buffers, desc, args, 1, exchange_bytes(desc));
    buffers->add_input_and_gradient("logits", args.logits, logits, gradient_data,
                                    finishes && has_gradient(desc) ? &written : nullptr);
    buffers->add("targets", args.targets, targets.bytes, targets.element_bytes, Buffers::kRequired,
                 Buffers::kRead);
    add_weights(*buffers, desc, args, rows, classes.total);
    if (finishes) {
      add_reduction_buffers(*buffers, desc, args, rows);
      add_row_outputs(*buffers, desc, args, rows);
    }
  }

  Run run{};
  run.step = args.step;
  run.exchange = exchange_of(desc, args);
  device::Params& params = run.params;
  params.logits = tensor_of(args.logits, logits, last);
  params.targets = tensor_of(args.targets, targets, last || !is_soft(desc));
  params.gradient = tensor_of(gradient_data, gradient, last);
  walks::set_extents(params, extents.batches, extents.rows, extents.classes);
  params.total_classes = static_cast<int32_t>(classes.total);
  set_options(params, desc, args);
  params.loss = loss_params(desc, args, is_soft(desc) ? rows : -1);
  params.is_bare = !params.has_extras && desc.reduction != LOSSRT_REDUCTION_NONE;
  run.output = scalar_output(desc, args, params.loss);
  run.output.divisor_output = args.divisor;
  if (args.zero_padding) run.padding = gradient.padding(gradient_data);
  return run;
}

}  // namespace lossrt::plans::cross_entropy
