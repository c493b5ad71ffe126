// The grids of the support kernels.
#include "plans/core/support.h"

#include <algorithm>
#include <bit>

#include "plans/tuning/tuning.h"

namespace lossrt::plans {
namespace {

using kernels::kFinishBatch;

constexpr int64_t kFirstLevelThreads = 256;
constexpr int64_t kMostFirstLevelBlocks = 256;

}  // namespace

Summation::Summation(WorkspaceCarver& carver, int64_t most_totals, const cuda::Properties& device)
    : most_for_one_block_(tuning_for(device).support.most_totals_for_one_block),
      totals_(carver.take(most_totals, sizeof(kernels::Total))),
      second_level_(carver.take(first_level_blocks(most_totals), sizeof(kernels::Total))) {}

int64_t Summation::first_level_blocks(int64_t totals) const {
  if (totals <= most_for_one_block_) return 0;
  return std::min(ceil_div(totals, kFirstLevelThreads * kFinishBatch), kMostFirstLevelBlocks);
}

void Summation::launch(Queue& queue, void* workspace, int64_t totals,
                       const kernels::ScalarOutput& output) const {
  kernels::FinishParams params{this->totals(workspace), totals, nullptr, output};
  if (const int64_t blocks = first_level_blocks(totals); blocks != 0) {
    params.next_level = second_level_.in<kernels::Total>(workspace);
    queue.launch(kernel_,
                 {static_cast<uint32_t>(blocks), kFirstLevelThreads, kernels::kBlockSumBytes},
                 params);
    params = {params.next_level, blocks, nullptr, output};
  }
  const auto threads =
      std::bit_ceil<uint64_t>(std::clamp<int64_t>(ceil_div<int64_t>(params.count, kFinishBatch),
                                                  kernels::kWarpSize, kernels::kFinishMaxThreads));
  queue.launch(kernel_, {1, static_cast<uint32_t>(threads), kernels::kBlockSumBytes}, params);
}

cuda::LaunchShape region_shape(const kernels::Region& region, const cuda::Properties& device) {
  const int64_t blocks =
      std::min(ceil_div<int64_t>(region.pieces(), kernels::kInPlaceThreads / kernels::kWarpSize),
               device.multiprocessors * tuning_for(device).support.in_place_blocks);
  return {static_cast<uint32_t>(blocks), kernels::kInPlaceThreads};
}

}  // namespace lossrt::plans
