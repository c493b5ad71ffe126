// The SKUs, guarantee and launches of the pointwise losses.
#include "plans/pointwise/selection.h"

#include <algorithm>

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
using Choice = Selection::Choice;
using kernels::pointwise::kFlatBatch;
using kernels::pointwise::kFlatMaxThreads;
using kernels::pointwise::Matrix;
using kernels::pointwise::Params;

constexpr Choice kHost{"host"};
// On an H100, blocks of 128 threads take 3% longer on small runs.
constexpr Choice kFlat{"flat_t256"};
constexpr Choice kFlatWithPrefetch{"flat_t256_prefetch", true};

// A run whose tiles are all in flight at once is mostly latency, which a prefetch hides: 3.9 us
// against 4.4 for 128 x 4096 f32 on an H100.
bool is_one_wave(const Desc& desc, const cuda::Properties& device) {
  constexpr int64_t kBytesInFlight = int64_t{768} * kFlatBatch * kernels::kVectorBytes;
  return desc.rows * desc.columns * element_bytes(desc.dtype) <=
         device.multiprocessors * kBytesInFlight;
}

// The leading columns in which every tensor has aligned vectors in every row.
int64_t vector_columns(const Params& params, int element) {
  const int64_t width = kernels::kVectorBytes / element;
  const auto aligned = [&](const void* data, int64_t row_stride) {
    return data == nullptr ||
           (kernels::misalignment(data) == 0 && (params.rows == 1 || row_stride % width == 0));
  };
  const bool all = std::ranges::all_of(
                       std::array{params.input, params.targets, params.gradient, params.weights,
                                  params.targets_gradient},
                       [&](const Matrix& each) { return aligned(each.data, each.row_stride); }) &&
                   (params.one_pos_weight || aligned(params.pos_weights.data, 0)) &&
                   aligned(params.loss.unreduced, params.columns) &&
                   aligned(params.loss.upstreams, params.columns);
  return all ? params.columns / width * width : 0;
}

std::string_view kernel_of(const Desc& desc) {
  return has_gradient(desc) ? loss_of(desc).gradient_kernel : loss_of(desc).forward_kernel;
}

}  // namespace

Desc Selection::default_desc() {
  Desc desc{};
  desc.size = sizeof desc;
  desc.rows = 1;
  desc.beta = 1;
  desc.delta = 1;
  desc.alpha = 0.25;
  desc.gamma = 2;
  desc.loss = LOSSRT_LOSS_SMOOTH_L1;
  desc.dtype = LOSSRT_DTYPE_F32;
  desc.reduction = LOSSRT_REDUCTION_MEAN;
  return desc;
}

Args Selection::planned_args() {
  auto args = args_with_default_reduction<Args>();
  args.rows = args.columns = LOSSRT_AS_PLANNED;
  return args;
}

std::vector<Choice> Selection::ranked(const Desc& desc, const cuda::Properties& device,
                                      const lossrt_preference& /*preference*/) {
  check_desc(desc);
  bind_run(desc, planned_args(), nullptr);
  if (device.is_host()) return {kHost};
  if (device.from_hopper() && is_one_wave(desc, device)) return {kFlatWithPrefetch, kFlat};
  return {kFlat, kFlatWithPrefetch};
}

std::string Selection::name(const Desc& desc, Choice choice) {
  return text("{}.{}.{}.plain.{}.v1", loss_of(desc).name, pass_name(desc.pass),
              dtype_name(desc.dtype), choice.walk);
}

bool Selection::is_sku(std::string_view sku) {
  return std::ranges::any_of(losses(), [&](const Loss& loss) {
    Desc desc = default_desc();
    desc.loss = loss.value;
    const auto is_named = [&](Choice choice) {
      return names_some_pass_and_dtype(sku, desc,
                                       [&](const Desc& any) { return name(any, choice); });
    };
    return std::ranges::any_of(std::array{kHost, kFlat, kFlatWithPrefetch}, is_named);
  });
}

const char* Selection::unrepeatable(const Args& args) {
  if (args.gradient != nullptr && args.gradient == args.input) return "a gradient in place";
  if (args.targets_gradient != nullptr && args.targets_gradient == args.targets) {
    return "a targets_gradient in place";
  }
  return args.accumulate_loss ? "accumulate_loss" : nullptr;
}

Selection::Selection(const Desc& desc, const cuda::Properties& device, Choice choice)
    : desc_(desc), device_(device), choice_(choice) {
  if (device.is_host() || !has_scalar_loss(desc)) return;
  WorkspaceCarver carver;
  summation_ = Summation(carver, blocks_for(desc.rows * desc.columns));
  workspace_bytes_ = carver.bytes();
}

int64_t Selection::blocks_for(int64_t units) const {
  // On an H100, 32 leave a ragged end that costs 2%, and 500 a longer sum that costs 1%.
  constexpr int kBlocksPerMultiprocessor = 96;
  return std::min(ceil_div(units, int64_t{kFlatMaxThreads} * kFlatBatch),
                  int64_t{device_.multiprocessors} * kBlocksPerMultiprocessor);
}

lossrt_guarantee Selection::guarantee() const {
  lossrt_guarantee guarantee = base_guarantee(desc_.dtype);
  guarantee.batch_invariant = 1;  // no element's outputs depend on another's
  if (!loss_of(desc_).is_regression) {
    guarantee.gradient_cancellation = desc_.dtype == LOSSRT_DTYPE_F64 ? 1e-12 : 2e-6;
  }
  return guarantee;
}

std::vector<KernelName> Selection::kernels() const {
  return {{Role::kMain, "flat", kernel_of(desc_)}, kFinishKernel, kZeroKernel};
}

Specialisation Selection::specialisation() const { return {"", kernel_of(desc_)}; }

Run Selection::bind(const Args& args, Buffers* buffers) const {
  return bind_run(desc_, args, buffers);
}

void Selection::launch(const Run& run, void* workspace, Launcher& launcher) const {
  for (const kernels::Region& padding : run.paddings) launch_zero(launcher, padding, device_);
  const int element = element_bytes(desc_.dtype);
  const bool dense = run.params.rows == 1 && !desc_.has_weights && !desc_.has_pos_weights &&
                     !desc_.has_targets_gradient;
  const bool has_vectors = loss_of(desc_).is_regression || !desc_.has_targets_gradient;
  kernels::pointwise::FlatParams params{has_vectors ? vector_columns(run.params, element) : 0,
                                        dense, dense && choice_.prefetch, run.params};
  params.problem.loss.totals = summation_.totals(workspace);
  const int64_t blocks =
      blocks_for(run.params.rows * std::max(params.vector_columns * element / kernels::kVectorBytes,
                                            run.params.columns - params.vector_columns));
  if (blocks != 0) {
    launcher.launch(Role::kSpecialised,
                    {static_cast<uint32_t>(blocks), kFlatMaxThreads, kernels::kBlockSumBytes},
                    &params);
  }
  if (has_scalar_loss(desc_)) summation_.launch(launcher, workspace, blocks, run.output);
}

void Selection::run_on_host(const Run& run) const {
  const auto dtype = static_cast<kernels::Dtype>(desc_.dtype);
  for (const kernels::Region& padding : run.paddings) host::zero_region(dtype, padding);
  const kernels::Total total = host::pointwise(desc_.loss, dtype, run.params);
  if (has_scalar_loss(desc_)) run.output.write(total);
}

}  // namespace lossrt::plans::pointwise
