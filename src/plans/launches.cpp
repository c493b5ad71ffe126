// The launches that end a sum and that zero padding.
#include "plans/launches.h"

#include <algorithm>
#include <bit>

namespace lossrt::plans {
namespace {

using kernels::kFinishBatch;

// One multiprocessor reads this many totals in the time that a second launch would take.
constexpr int64_t kMostTotalsForOneBlock = 7000;
constexpr int64_t kFirstLevelThreads = 256;
constexpr int64_t kMostFirstLevelBlocks = 256;

int64_t first_level_blocks(int64_t totals) {
  if (totals <= kMostTotalsForOneBlock) return 0;
  return std::min(ceil_div(totals, kFirstLevelThreads * kFinishBatch), kMostFirstLevelBlocks);
}

}  // namespace

Summation::Summation(WorkspaceCarver& carver, int64_t most_totals)
    : totals_(carver.take(most_totals, sizeof(kernels::Total))),
      second_level_(carver.take(first_level_blocks(most_totals), sizeof(kernels::Total))) {}

void Summation::launch(Launcher& launcher, void* workspace, int64_t totals,
                       const kernels::ScalarOutput& output) const {
  kernels::FinishParams params{this->totals(workspace), totals, nullptr, output};
  if (const int64_t blocks = first_level_blocks(totals); blocks != 0) {
    params.next_level = second_level_.in<kernels::Total>(workspace);
    launcher.launch(Role::kFinish,
                    {static_cast<uint32_t>(blocks), kFirstLevelThreads, kernels::kBlockSumBytes},
                    &params);
    params = {params.next_level, blocks, nullptr, output};
  }
  const auto threads =
      std::bit_ceil<uint64_t>(std::clamp<int64_t>(ceil_div<int64_t>(params.count, kFinishBatch),
                                                  kernels::kWarpSize, kernels::kFinishMaxThreads));
  launcher.launch(Role::kFinish, {1, static_cast<uint32_t>(threads), kernels::kBlockSumBytes},
                  &params);
}

cuda::LaunchShape region_shape(const kernels::Region& region, const cuda::Properties& device) {
  // One wave, so that a rescale by 1 is over at once.
  constexpr int kBlocksPerMultiprocessor = 4;
  const int64_t blocks = std::min<int64_t>(
      ceil_div<int64_t>(region.runs(), kernels::kInPlaceThreads / kernels::kWarpSize),
      int64_t{device.multiprocessors} * kBlocksPerMultiprocessor);
  return {static_cast<uint32_t>(blocks), kernels::kInPlaceThreads};
}

void launch_zero(Launcher& launcher, const kernels::Region& region,
                 const cuda::Properties& device) {
  if (region.runs() != 0) launcher.launch(Role::kZero, region_shape(region, device), &region);
}

}  // namespace lossrt::plans
