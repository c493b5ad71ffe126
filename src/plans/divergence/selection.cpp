// Validation, parameters and guarantee of the divergences.
#include "plans/divergence/selection.h"

#include <algorithm>

#include "host/divergence.h"
#include "host/in_place.h"
#include "kernels/divergence/variant.h"
#include "plans/choose.h"
#include "plans/guarantee.h"
#include "plans/reduction.h"
#include "plans/walks/choices.h"
#include "plans/walks/tensors.h"

namespace lossrt::plans::divergence {
namespace {

using Desc = Selection::Desc;
using Args = Selection::Args;
using kernels::make_constant;
using kernels::divergence::Kind;
using kernels::divergence::Variant;
using walks::Walk;

struct Divergence {
  int32_t loss;
  Kind kind;
  std::string_view name;
  std::string_view solo, narrow, wide;  // its kernels
};

#define LOSSRT_LIST(name, kind, loss) \
  Divergence{loss, kind, #name, #name "_solo", #name "_narrow", #name "_wide"},
constexpr std::array kDivergences{LOSSRT_DIVERGENCES(LOSSRT_LIST)};
#undef LOSSRT_LIST

// At its ends Jensen-Shannon vanishes. Divided by beta or 1 - beta it tends to a KL, which by
// convention takes its place.
const Divergence& divergence_of(const Desc& desc) {
  int32_t loss = desc.loss;
  if (loss == LOSSRT_LOSS_JENSEN_SHANNON && desc.beta == 0) loss = LOSSRT_LOSS_FORWARD_KL;
  if (loss == LOSSRT_LOSS_JENSEN_SHANNON && desc.beta == 1) loss = LOSSRT_LOSS_REVERSE_KL;
  return kDivergences.at(loss - kDivergences.front().loss);
}

std::string_view kernel_of(const Desc& desc, const Walk& walk) {
  const Divergence& divergence = divergence_of(desc);
  if (walk.kind == Walk::kWide) return divergence.wide;
  return walk.lanes == 1 ? divergence.solo : divergence.narrow;
}

walks::Job job_of(const Desc& desc) {
  walks::Job job{
      .batches = desc.batches,
      .rows = desc.rows,
      .classes = desc.classes,
      .element_bytes = element_bytes(desc.dtype),
      .has_gradient = has_gradient(desc),
      .has_scalar_loss = has_scalar_loss(desc),
      .counts_first = has_gradient(desc) && desc.reduction == LOSSRT_REDUCTION_MEAN &&
                      !desc.has_normalizer && desc.has_row_mask,
      .two_rounds = divergence_of(desc).kind == Kind::kJensenShannon,
  };
  const auto size_scratch = [&]<class Real>(Real) {
    if (job.two_rounds) {
      job.size_scratch<Variant<Real, Kind::kJensenShannon>>();
    } else {
      job.size_scratch<Variant<Real, Kind::kForwardKl>>();
    }
  };
  desc.dtype == LOSSRT_DTYPE_F64 ? size_scratch(double{}) : size_scratch(float{});
  return job;
}

void add_row_buffers(Buffers& buffers, const Desc& desc, const Args& args, int64_t rows) {
  const int real = element_bytes(real_dtype(desc.dtype));
  if (desc.has_row_mask) {
    buffers.add("row_mask", args.row_mask, rows, 1, Buffers::kRequired, Buffers::kRead);
  } else {
    Buffers::refuse("row_mask", args.row_mask, "has_row_mask is 0");
  }
  if (!has_loss(desc)) {
    Buffers::refuse("row_losses", args.row_losses, "the plan's pass is backward");
    Buffers::refuse("divisor", args.divisor, "the plan's pass is backward");
  }
  if (desc.reduction != LOSSRT_REDUCTION_MEAN) {
    Buffers::refuse("divisor", args.divisor, "the reduction is not mean");
  }
  buffers.add("row_weights", args.row_weights, rows * real, real, Buffers::kOptional,
              Buffers::kRead);
  buffers.add("row_losses", args.row_losses, rows * real, real, Buffers::kOptional,
              Buffers::kWritten);
  buffers.add("divisor", args.divisor, real, real, Buffers::kOptional, Buffers::kWritten);
}

Run bind_run(const Desc& desc, const Args& args, Buffers* buffers) {
  const int64_t batches = run_extent("batches", args.batches, desc.batches);
  const int64_t rows = run_extent("rows", args.rows, desc.rows);
  const int64_t classes = run_extent("classes", args.classes, desc.classes, 1);
#define LOSSRT_LAYOUT(tensor)                                                \
  Layout{batches,                                                            \
         rows,                                                               \
         classes,                                                            \
         run_stride(args.tensor##_batch_stride, desc.tensor##_batch_stride), \
         run_stride(args.tensor##_row_stride, desc.tensor##_row_stride),     \
         element_bytes(desc.dtype)}                                          \
      .resolved({#tensor, #tensor "_batch_stride", #tensor "_row_stride"})
  const Layout logits = LOSSRT_LAYOUT(logits);
  const Layout teacher = LOSSRT_LAYOUT(teacher);
  const Layout gradient = has_gradient(desc) ? LOSSRT_LAYOUT(gradient) : logits;
#undef LOSSRT_LAYOUT
  constexpr Layout::Names kNames{"gradient", "gradient_batch_stride", "gradient_row_stride"};
  const Layout written = args.zero_padding ? gradient.with_padding(kNames) : gradient;
  if (has_gradient(desc)) written.check_distinct(kNames);

  if (buffers != nullptr) {
    buffers->add_input_and_gradient("logits", args.logits, logits, args.gradient,
                                    has_gradient(desc) ? &written : nullptr);
    buffers->add("teacher", args.teacher, teacher.bytes, teacher.element_bytes, Buffers::kRequired,
                 Buffers::kRead);
    add_reduction_buffers(*buffers, desc, args, batches * rows);
    add_row_buffers(*buffers, desc, args, batches * rows);
  }

  Run run{};
  kernels::divergence::Params& params = run.params;
  params.logits = walks::tensor_of(args.logits, logits);
  params.targets = walks::tensor_of(args.teacher, teacher);
  params.gradient = walks::tensor_of(args.gradient, gradient);
  walks::set_extents(params, batches, rows, classes);
  params.target_bytes = teacher.element_bytes;
  params.loss = loss_params(desc, args, desc.has_row_mask ? -1 : batches * rows);
  params.inverse_temperature = make_constant(1 / desc.temperature);
  params.exponent_scale = make_constant(kernels::kLog2E / desc.temperature);
  if (desc.loss == LOSSRT_LOSS_JENSEN_SHANNON) {
    params.teacher_share = make_constant(desc.beta);
    params.student_share = make_constant(1 - desc.beta);
  }
  params.row_mask = args.row_mask;
  params.row_weights = args.row_weights;
  params.row_losses = args.row_losses;
  run.output = scalar_output(desc, args, params.loss);
  run.output.divisor_output = args.divisor;
  if (args.zero_padding) run.padding = gradient.padding(args.gradient);
  return run;
}

}  // namespace

Desc Selection::default_desc() {
  Desc desc{};
  desc.size = sizeof desc;
  desc.batches = 1;
  desc.temperature = 1;
  desc.beta = 0.5;
  desc.loss = LOSSRT_LOSS_FORWARD_KL;
  desc.dtype = LOSSRT_DTYPE_F32;
  desc.reduction = LOSSRT_REDUCTION_MEAN;
  return desc;
}

Args Selection::planned_args() {
  auto args = args_with_default_reduction<Args>();
  args.batches = args.rows = args.classes = LOSSRT_AS_PLANNED;
  return args;
}

std::vector<Walk> Selection::ranked(const Desc& desc, const cuda::Properties& device,
                                    const lossrt_preference& preference) {
  check_enum("loss", desc.loss, kDivergences.front().loss, kDivergences.back().loss);
  check_reduction(desc);
  check_flag("has_row_mask", desc.has_row_mask);
  check_range("batches", desc.batches, 0);
  check_range("rows", desc.rows, 0);
  check_range("classes", desc.classes, 1, INT32_MAX);
  check_number("temperature", desc.temperature, 1e-18, 1e18);
  if (divergence_of(desc).kind == Kind::kJensenShannon) {
    check_number("beta, unless 0 or 1,", desc.beta, 0.001, 0.999);
  }
  // Room for the per-row outputs, and for a workspace.
  checked_product("the per-row outputs", checked_product("rows", desc.batches, desc.rows), 32);
  bind_run(desc, planned_args(), nullptr);
  return ranked_walks(job_of(desc), device, preference.batch_invariant != 0);
}

const char* Selection::declines(const Desc& desc, const cuda::Properties& device,
                                const lossrt_preference& preference, const Walk& walk) {
  return decline_reason(job_of(desc), device, walk, preference.batch_invariant != 0);
}

std::string Selection::name(const Desc& desc, const Walk& walk) {
  return text("{}.{}.{}.plain.{}.v1", divergence_of(desc).name, pass_name(desc.pass),
              dtype_name(desc.dtype), walk_name(walk));
}

bool Selection::is_sku(std::string_view sku) {
  Desc desc = default_desc();
  for (const Divergence& divergence : kDivergences) {
    desc.loss = divergence.loss;
    for (const Walk& walk : walks::all_walks()) {
      const auto name_of = [&](const Desc& any) { return name(any, walk); };
      if (applies(job_of(desc), walk) && names_some_pass_and_dtype(sku, desc, name_of)) return true;
    }
  }
  return false;
}

const char* Selection::unrepeatable(const Args& args) {
  if (args.gradient != nullptr && args.gradient == args.logits) return "a gradient in place";
  return args.accumulate_loss ? "accumulate_loss" : nullptr;
}

Selection::Selection(const Desc& desc, const cuda::Properties& device, const Walk& walk)
    : desc_(desc), schedule_(job_of(desc), device, walk, true, carver_) {}

lossrt_guarantee Selection::guarantee() const {
  const bool f64 = desc_.dtype == LOSSRT_DTYPE_F64;
  lossrt_guarantee guarantee = base_guarantee(desc_.dtype);
  guarantee.batch_invariant =
      is_batch_invariant(schedule_.job(), schedule_.device(), schedule_.walk()) ? 1 : 0;
  guarantee.statistic_absolute = f64 ? 1e-13 : 4e-6;
  guarantee.gradient_cancellation = f64 ? 1e-12 : 3e-5;
  return guarantee;
}

std::vector<KernelName> Selection::kernels() const {
  return schedule_.kernels({Role::kMain, "divergence", kernel_of(desc_, schedule_.walk())});
}

Specialisation Selection::specialisation() const {
  return {"", kernel_of(desc_, schedule_.walk())};
}

Run Selection::bind(const Args& args, Buffers* buffers) const {
  return bind_run(desc_, args, buffers);
}

void Selection::launch(const Run& run, void* workspace, Launcher& launcher) const {
  schedule_.launch(run, workspace, launcher, Role::kSpecialised);
}

void Selection::run_on_host(const Run& run) const {
  const auto dtype = static_cast<kernels::Dtype>(desc_.dtype);
  host::zero_region(dtype, run.padding);
  const kernels::Total total = host::divergence(divergence_of(desc_).kind, dtype, run.params);
  if (has_scalar_loss(desc_)) run.output.write(total);
}

}  // namespace lossrt::plans::divergence
