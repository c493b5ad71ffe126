// The divergences' checks, operands, kernel parameters and guarantee.
#include "plans/divergence/family.h"

#include "host/in_place.h"
#include "host/rows.h"
#include "kernels/losses/divergence/variant.h"
#include "plans/core/reduction.h"
#include "plans/divergence/options.h"

namespace lossrt::plans::divergence {
namespace {

using Desc = Divergences::Desc;
using Args = Divergences::Args;
using kernels::divergence::Variant;

struct Divergence {
  std::string_view name;
  std::string_view thread_per_row, lanes_per_row, wide, general;  // its kernels
};

#define LOSSRT_LIST(name, kind)                                                     \
  Divergence{#name, #name "_thread_per_row", #name "_lanes_per_row", #name "_wide", \
             #name "_general"},
constexpr std::array kDivergences{LOSSRT_DIVERGENCES(LOSSRT_LIST)};
#undef LOSSRT_LIST

Kind kind_of(const Desc& desc) { return divergence::kind_of(desc, LOSSRT_LOSS_FORWARD_KL); }

const Divergence& divergence_of(const Desc& desc) {
  return kDivergences.at(static_cast<size_t>(kind_of(desc)));
}

// Calls `visit` with a value of the variant that serves the descriptor's loss with any options.
void with_variant(const Desc& desc, auto visit) {
  with_kind(desc.dtype, kind_of(desc),
            [&]<class T, Kind kKind> { visit(Variant<T, kKind, true>{}); });
}

}  // namespace

Desc Divergences::default_desc() {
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

Args Divergences::default_args() {
  auto args = args_with_default_reduction<Args>();
  args.batches = args.rows = args.classes = LOSSRT_AS_PLANNED;
  return args;
}

std::string_view Divergences::name_of(const Desc& desc) { return divergence_of(desc).name; }

bool Divergences::has_name(std::string_view name) {
  return std::ranges::count(kDivergences, name, &Divergence::name) != 0;
}

void Divergences::check(const Desc& desc) {
  check_options(desc, LOSSRT_LOSS_FORWARD_KL);
  check_reduction(desc);
  check_range("batches", desc.batches, 0);
  check_range("rows", desc.rows, 0);
  // Room for the per-row outputs, and for a workspace.
  checked_product("the per-row outputs", checked_product("rows", desc.batches, desc.rows), 32);
}

void Divergences::list_operands(const Desc& desc, const Args& args, const Needs& /*needs*/,
                                Operands& operands) {
  const int64_t batches = run_extent("batches", args.batches, desc.batches);
  const int64_t rows = run_extent("rows", args.rows, desc.rows);
  const int64_t classes = run_extent("classes", args.classes, desc.classes, 1);
  check_reduction_flags(desc, args);
#define LOSSRT_LAYOUT(tensor)                  \
  Layout{desc.dtype,                           \
         batches,                              \
         rows,                                 \
         classes,                              \
         LOSSRT_STRIDE(tensor##_batch_stride), \
         LOSSRT_STRIDE(tensor##_row_stride)}
#define LOSSRT_NAMES(tensor) {#tensor, #tensor "_batch_stride", #tensor "_row_stride"}
  const Operand& logits =
      operands.input(LOSSRT_FIELD(logits), LOSSRT_LAYOUT(logits).resolved(LOSSRT_NAMES(logits)));
  operands.input(LOSSRT_FIELD(teacher), LOSSRT_LAYOUT(teacher).resolved(LOSSRT_NAMES(teacher)));
  const Layout gradient = has_gradient(desc) ? LOSSRT_LAYOUT(gradient).resolved_for_writing(
                                                   LOSSRT_NAMES(gradient), args.zero_padding)
                                             : logits.layout;
#undef LOSSRT_LAYOUT
#undef LOSSRT_NAMES
  const Layout per_row = Layout::dense(real_dtype(desc.dtype), rows, batches);
  operands.output(LOSSRT_FIELD(gradient), gradient)
      .only_if(has_gradient(desc), kIsForward)
      .may_replace(logits);
  operands.input(LOSSRT_FIELD(row_mask), Layout::dense(LOSSRT_ELEMENT_U8, rows, batches))
      .only_if(desc.has_row_mask, "has_row_mask is 0");
  operands.input(LOSSRT_FIELD(row_weights), per_row).optional();
  operands.output(LOSSRT_FIELD(row_losses), per_row)
      .optional()
      .only_if(has_loss(desc), kIsBackward);
  list_reduction_operands(desc, args, per_row, operands);
}

Divergences::Run Divergences::bind(const Desc& desc, const Args& args, const Operands& operands) {
  const Layout& logits = operands[args.logits].layout;
  const Layout& gradient = operands[args.gradient].layout;
  Run run{};
  Params& params = run.params = params_of(desc, kind_of(desc));
  params.logits = rows::tensor_of(args.logits, logits);
  params.targets = rows::tensor_of(args.teacher, operands[args.teacher].layout);
  params.gradient = rows::tensor_of(args.gradient, gradient);
  rows::set_extents(params, logits.batches, logits.lines, logits.width);
  params.target_bytes = element_bytes(desc.dtype);
  params.loss = loss_params(desc, args, desc.has_row_mask ? -1 : logits.batches * logits.lines);
  params.row_mask = args.row_mask;
  params.row_weights = args.row_weights;
  params.row_losses = args.row_losses;
  run.output = scalar_output(desc, args, params.loss);
  if (args.zero_padding) run.padding = gradient.padding(args.gradient);
  return run;
}

lossrt_guarantee Divergences::guarantee(const Desc& desc) { return guarantee_of(desc, desc.dtype); }

void Divergences::run_on_host(const host::Cpu& cpu, const Desc& desc, const Run& run) {
  with_variant(desc, [&]<class V>(V) {
    host::zero_region<typename V::Element>(cpu.threads, run.padding);
    const kernels::Total total = host::score_rows<V>(cpu, run.params);
    if (has_scalar_loss(desc)) run.output.write(total);
  });
}

rows::RowShape Divergences::shape_of(const Desc& desc) {
  rows::RowShape shape{
      .batches = desc.batches,
      .rows = desc.rows,
      .classes = desc.classes,
      .element_bytes = element_bytes(desc.dtype),
      .has_gradient = has_gradient(desc),
      .has_scalar_loss = has_scalar_loss(desc),
      .counts_first = needs_own_divisor_first(desc) && desc.has_row_mask,
      .has_costly_merge = true,
  };
  shape.has_only_wide_walk = adjusts_logits(desc);
  with_variant(desc, [&]<class V>(V) {
    shape.two_rounds = V::kTwoRounds;
    shape.rereads_freely = V::kTwoRounds && shape.element_bytes == 2;
    shape.size_scratch<V>();
  });
  return shape;
}

rows::WalkKernel Divergences::leanest_kernel(const Desc& desc, const rows::Walk& walk) {
  const Divergence& divergence = divergence_of(desc);
  if (adjusts_logits(desc)) return {"general", {"divergence", divergence.general}};
  const std::string_view narrow =
      walk.lanes == 1 ? divergence.thread_per_row : divergence.lanes_per_row;
  return {"plain", {"divergence", walk.kind == rows::Walk::kWide ? divergence.wide : narrow}};
}

}  // namespace lossrt::plans::divergence
