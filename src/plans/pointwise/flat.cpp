// The flat walk's SKUs and launches.
#include "plans/pointwise/flat.h"

#include <algorithm>

#include "plans/core/reduction.h"
#include "plans/tuning/tuning.h"

namespace lossrt::plans::pointwise {
namespace {

using kernels::pointwise::kFlatBatch;
using kernels::pointwise::kFlatMaxThreads;
using kernels::pointwise::Matrix;
using kernels::pointwise::Params;

constexpr Flat::Choice kFlat{"flat_t256"};
constexpr Flat::Choice kFlatWithPrefetch{"flat_t256_prefetch", true};

// Whether every row of every tensor starts on a vector of `width` elements.
bool is_aligned(const Params& params, int64_t width) {
  const auto aligned = [&](const void* data, int64_t row_stride) {
    return data == nullptr ||
           (kernels::misalignment(data) == 0 && (params.rows == 1 || row_stride % width == 0));
  };
  return std::ranges::all_of(
             std::array{params.input, params.targets, params.gradient, params.weights,
                        params.targets_gradient, params.auxiliary, params.auxiliary_gradient},
             [&](const Matrix& each) { return aligned(each.data, each.row_stride); }) &&
         (params.one_pos_weight || aligned(params.pos_weights.data, 0)) &&
         aligned(params.loss.unreduced, params.columns) &&
         aligned(params.loss.upstreams, params.columns);
}

}  // namespace

std::vector<Flat::Choice> Flat::ranked(const Request<Desc>& request) {
  const auto& [desc, device, preference, pinned] = request;
  const int64_t bytes_in_flight = device.multiprocessors *
                                  tuning_for(device).flat.threads_in_flight * kFlatBatch *
                                  kernels::kVectorBytes;
  const bool is_one_wave = desc.rows * desc.columns * element_bytes(desc.dtype) <= bytes_in_flight;
  if (device.from_hopper() && is_one_wave) return {kFlatWithPrefetch, kFlat};
  return {kFlat, kFlatWithPrefetch};
}

bool Flat::has_sku(const Sku& sku) {
  return Pointwise::has_name(sku.loss) && sku.variant == "plain" && sku.version <= kVersion &&
         (sku.walk == kFlat.walk || sku.walk == kFlatWithPrefetch.walk);
}

Flat::Flat(const Request<Desc>& request, Choice choice)
    : desc_(request.desc), device_(request.device), choice_(choice) {
  if (!has_scalar_loss(desc_)) return;
  WorkspaceCarver carver;
  summation_ = Summation(carver, blocks_for(desc_.rows * desc_.columns), device_);
  workspace_bytes_ = carver.bytes();
}

int64_t Flat::blocks_for(int64_t units) const {
  return std::min(ceil_div(units, int64_t{kFlatMaxThreads} * kFlatBatch),
                  device_.multiprocessors * tuning_for(device_).flat.blocks);
}

void Flat::load(Loader& loader) {
  const Loss& loss = Pointwise::entry_of(desc_);
  const std::string_view variant = has_gradient(desc_) ? loss.gradient_kernel : loss.forward_kernel;
  loader.load(kernel_, {"pointwise", variant}, desc_.dtype);
  loader.specialise(kernel_, {variant, ""});
  summation_.load(loader, desc_.dtype);
  zeroing_.load(loader, desc_.dtype);
}

void Flat::run(const Pointwise::Run& run, void* workspace, Queue& queue) const {
  for (const kernels::Region& padding : run.paddings) zeroing_.launch(queue, padding, device_);
  const int element = element_bytes(desc_.dtype);
  const Loss& loss = Pointwise::entry_of(desc_);
  const int64_t width = kernels::kVectorBytes / element;
  kernels::pointwise::FlatParams params{0, false, false, false, run.params};
  if (loss.is_regression || loss.is_rare || !desc_.has_targets_gradient) {
    if (is_aligned(run.params, width)) {
      params.vector_columns = run.params.columns / width * width;
      params.dense = run.params.rows == 1 && !desc_.has_weights && !desc_.has_pos_weights &&
                     !desc_.has_targets_gradient;
      params.prefetch = params.dense && choice_.prefetch;
    } else if (!loss.is_rare) {
      const int64_t of_warp = width * kernels::kWarpSize;
      params.vector_columns = run.params.columns / of_warp * of_warp;
      params.interleaved = true;
    }
  }
  params.problem.loss.totals = summation_.totals(workspace);
  const int64_t blocks =
      blocks_for(run.params.rows * std::max(params.vector_columns * element / kernels::kVectorBytes,
                                            run.params.columns - params.vector_columns));
  if (blocks != 0) {
    queue.launch(kernel_, {static_cast<uint32_t>(blocks), kFlatMaxThreads, kernels::kBlockSumBytes},
                 params);
  }
  if (has_scalar_loss(desc_)) summation_.launch(queue, workspace, blocks, run.output);
}

}  // namespace lossrt::plans::pointwise
