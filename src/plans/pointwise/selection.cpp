// Validation, parameters and launches of the pointwise losses.
#include "plans/pointwise/selection.h"

#include <algorithm>
#include <limits>

#include "host/in_place.h"
#include "host/pointwise.h"
#include "kernels/pointwise/flat.h"
#include "plans/choose.h"
#include "plans/guarantee.h"

#include "plans/reduction.h"

namespace lossrt::plans::pointwise {
namespace {

using Desc = Selection::Desc;
using Args = Selection::Args;
using kernels::pointwise::Matrix;
using kernels::pointwise::Params;

struct LossName {
  int32_t loss;
  std::string_view name;
};

#define LOSSRT_LIST(name, Functor, loss) LossName{loss, #name},
constexpr std::array kLosses{LOSSRT_POINTWISE_LOSSES(LOSSRT_LIST)};
#undef LOSSRT_LIST

std::string_view loss_name(int32_t loss) {
  return std::ranges::find(kLosses, loss, &LossName::loss)->name;
}

Matrix matrix_of(const void* data, const Layout& layout) {
  // Kernels write only through the gradient's.
  return {static_cast<kernels::u8*>(const_cast<void*>(data)), layout.line_stride};
}

Run bind_run(const Desc& desc, const Args& args, Buffers* buffers) {
  const int64_t rows = run_extent("rows", args.rows, desc.rows);
  const int64_t columns = run_extent("columns", args.columns, desc.columns);
  const auto layout = [&](int64_t given, int64_t planned, const Layout::Names& names) {
    return Layout{1, rows, columns, 0, run_stride(given, planned), element_bytes(desc.dtype)}
        .resolved(names);
  };
  constexpr Layout::Names kGradientNames{"gradient", "", "gradient_row_stride"};
  const Layout input =
      layout(args.input_row_stride, desc.input_row_stride, {"input", "", "input_row_stride"});
  const Layout targets = layout(args.targets_row_stride, desc.targets_row_stride,
                                {"targets", "", "targets_row_stride"});
  const Layout gradient = has_gradient(desc) ? layout(args.gradient_row_stride,
                                                      desc.gradient_row_stride, kGradientNames)
                                             : input;
  if (buffers != nullptr) {
    const Layout written = args.zero_padding ? gradient.with_padding(kGradientNames) : gradient;
    buffers->add_input_and_gradient("input", args.input, input, args.gradient,
                                    has_gradient(desc) ? &written : nullptr);
    buffers->add("targets", args.targets, targets.bytes, targets.element_bytes, Buffers::kRequired,
                 Buffers::kRead);
    add_reduction_buffers(*buffers, desc, args, rows * columns);
  }

  Run run{};
  Params& params = run.params;
  params.input = matrix_of(args.input, input);
  params.targets = matrix_of(args.targets, targets);
  params.gradient = matrix_of(args.gradient, gradient);
  // Dense rows are one long row.
  const bool dense = columns == 0 || std::max({input.line_stride, targets.line_stride,
                                               gradient.line_stride}) == columns;
  params.rows = dense ? 1 : rows;
  params.columns = dense ? rows * columns : columns;
  params.options = {kernels::make_constant(desc.beta),
                    kernels::make_constant(desc.beta != 0 ? 1 / desc.beta : 0)};
  params.loss = loss_params(desc, args, rows * columns);
  run.output = scalar_output(desc, args, params.loss);
  if (args.zero_padding) run.padding = gradient.padding(args.gradient);
  return run;
}

// The leading columns in which every tensor has aligned vectors in every row.
int64_t vector_columns(const Params& params, int element) {
  const int64_t width = kernels::kVectorBytes / element;
  const auto aligned = [&](const void* data, int64_t row_stride) {
    return data == nullptr ||
           (kernels::misalignment(data) == 0 && (params.rows == 1 || row_stride % width == 0));
  };
  const bool all = aligned(params.input.data, params.input.row_stride) &&
                   aligned(params.targets.data, params.targets.row_stride) &&
                   aligned(params.gradient.data, params.gradient.row_stride) &&
                   aligned(params.loss.unreduced, params.columns) &&
                   aligned(params.loss.upstreams, params.columns);
  return all ? params.columns / width * width : 0;
}

}  // namespace

Desc Selection::default_desc() {
  Desc desc{};
  desc.size = sizeof desc;
  desc.rows = 1;
  desc.beta = 1;
  desc.loss = LOSSRT_LOSS_SMOOTH_L1;
  desc.dtype = LOSSRT_DTYPE_F32;
  desc.reduction = LOSSRT_REDUCTION_MEAN;
  return desc;
}

Args Selection::planned_args() {
  Args args{};
  args.size = sizeof args;
  args.normalizer_value = std::numeric_limits<double>::quiet_NaN();
  args.gradient_scale_value = 1;
  args.rows = args.columns = LOSSRT_AS_PLANNED;
  return args;
}

std::array<Selection::Choice, 1> Selection::ranked(const Desc& desc, const cuda::Properties& device,
                                                   const lossrt_preference& /*preference*/) {
  check_enum("loss", desc.loss, kLosses.front().loss, kLosses.back().loss);
  check_reduction(desc);
  check_reserved(desc.reserved);
  check_range("rows", desc.rows, 0);
  check_range("columns", desc.columns, 0);
  check_optional_number("beta", desc.beta, 1e-30, 1e30);  // it and its inverse are normal in f32
  checked_product("loss", checked_product("input", desc.rows, desc.columns), sizeof(double));
  bind_run(desc, planned_args(), nullptr);
  return {device.is_host() ? Choice::kHost : Choice::kFlat};
}

std::string Selection::name(const Desc& desc, Choice choice) {
  return text("{}.{}.{}.plain.{}.v1", loss_name(desc.loss), pass_name(desc.pass),
              dtype_name(desc.dtype), choice == Choice::kHost ? "host" : "flat");
}

bool Selection::is_sku(std::string_view sku) {
  Desc desc = default_desc();
  for (const LossName& loss : kLosses) {
    desc.loss = loss.loss;
    for (const Choice choice : {Choice::kHost, Choice::kFlat}) {
      if (names_some_pass_and_dtype(sku, desc,
                                    [&](const Desc& any) { return name(any, choice); })) {
        return true;
      }
    }
  }
  return false;
}

const char* Selection::unrepeatable(const Args& args) {
  if (args.gradient != nullptr && args.gradient == args.input) return "a gradient in place";
  return args.accumulate_loss ? "accumulate_loss" : nullptr;
}

Selection::Selection(const Desc& desc, const cuda::Properties& device, Choice choice)
    : desc_(desc), device_(device), choice_(choice) {
  if (choice == Choice::kHost || !has_scalar_loss(desc)) return;
  WorkspaceCarver carver;
  summation_ = Summation(carver, blocks_for(desc.rows * desc.columns));
  workspace_bytes_ = carver.bytes();
}

int64_t Selection::blocks_for(int64_t units) const {
  // On an H100, 32 leave a ragged end that costs 2%, and 500 a longer sum that costs 1%.
  constexpr int kBlocksPerMultiprocessor = 96;
  return std::min<int64_t>(ceil_div<int64_t>(units, kernels::pointwise::kFlatTile),
                           int64_t{device_.multiprocessors} * kBlocksPerMultiprocessor);
}

lossrt_guarantee Selection::guarantee() const {
  lossrt_guarantee guarantee = base_guarantee(desc_.dtype);
  guarantee.batch_invariant = 1;  // no element's outputs depend on another's
  return guarantee;
}

std::vector<KernelName> Selection::kernels() const {
  return {{Role::kMain, "flat", loss_name(desc_.loss)}, kFinishKernel, kZeroKernel};
}

Specialisation Selection::specialisation() const { return {"", loss_name(desc_.loss)}; }

Run Selection::bind(const Args& args, Buffers* buffers) const {
  return bind_run(desc_, args, buffers);
}

void Selection::launch(const Run& run, void* workspace, Launcher& launcher) const {
  launch_zero(launcher, run.padding, device_);
  const int element = element_bytes(desc_.dtype);
  kernels::pointwise::FlatParams params{run.params, vector_columns(run.params, element)};
  params.problem.loss.totals = summation_.totals(workspace);
  const int64_t blocks =
      blocks_for(run.params.rows * std::max(params.vector_columns * element / kernels::kVectorBytes,
                                            run.params.columns - params.vector_columns));
  if (blocks != 0) {
    launcher.launch(
        Role::kSpecialised,
        {static_cast<uint32_t>(blocks), kernels::pointwise::kFlatThreads, kernels::kBlockSumBytes},
        &params);
  }
  if (has_scalar_loss(desc_)) summation_.launch(launcher, workspace, blocks, run.output);
}

void Selection::run_on_host(const Run& run) const {
  const auto dtype = static_cast<kernels::Dtype>(desc_.dtype);
  host::zero_region(dtype, run.padding);
  const kernels::Total total = host::pointwise(desc_.loss, dtype, run.params);
  if (has_scalar_loss(desc_)) run.output.write(total);
}

}  // namespace lossrt::plans::pointwise
