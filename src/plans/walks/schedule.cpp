// The workspace of a walk, and its counting launch. Timings are from an H100.
#include "plans/walks/schedule.h"

#include <algorithm>

namespace lossrt::plans::walks {
namespace {

using namespace kernels::walks;
using kernels::u32;

constexpr int kCountBlocksPerMultiprocessor = 4;

// For each multiprocessor. With fewer, the L2 cache still has the targets when the walk wants them.
constexpr int64_t kLeastCompactedRows = 8192;

int64_t count_blocks(int64_t batches, int64_t rows, const cuda::Properties& device) {
  return std::min<int64_t>(batches * ceil_div<int64_t>(rows, kCountTile),
                           int64_t{device.multiprocessors} * kCountBlocksPerMultiprocessor);
}

bool pays_to_compact(int64_t rows, const cuda::Properties& device) {
  return rows >= kLeastCompactedRows * device.multiprocessors;
}

}  // namespace

Schedule::Schedule(const Job& job, const cuda::Properties& device, const Walk& walk, bool thrifty,
                   WorkspaceCarver& carver)
    : job_(job), device_(device), walk_(walk) {
  if (device.is_host()) return;
  if (job.counts_first) {
    counted_ = carver.take(count_blocks(job.batches, job.rows, device), sizeof(double));
    if (!thrifty && walk.kind == Walk::kNarrow && job.index_bytes > 1 &&
        job.classes <= kCompactInvalid && pays_to_compact(job.all_rows(), device)) {
      compacted_ = carver.take(job.all_rows(), 1);
    }
  }
  if (job.has_scalar_loss) {
    const bool loops = walk.kind == Walk::kNarrow || walk.kind == Walk::kStrided;
    summation_ =
        Summation(carver, loops ? std::min(job.all_rows(), most_looping_blocks(job, device))
                                : job.all_rows());
  }
}

bool Schedule::is_ample(const Job& job, uint64_t workspace_bytes) {
  constexpr uint64_t kAllElse = 1 << 20;  // of a narrow walk, on a GPU of 1000 multiprocessors
  return workspace_bytes >= job.all_rows() + kAllElse;
}

std::vector<KernelName> Schedule::kernels(const KernelName& main) const {
  std::vector<KernelName> names{main};
  if (job_.counts_first) names.push_back(kCountKernel);
  if (may_zero_later(job_, walk_)) names.push_back(kSkippedKernel);
  if (job_.has_scalar_loss) names.push_back(kFinishKernel);
  if (job_.has_gradient) names.push_back(kZeroKernel);
  return names;
}

void Schedule::launch_count(Problem& problem, const Tally& tally, void* workspace,
                            Launcher& launcher) const {
  // If a block can read all targets in one go, that is quicker than another launch.
  int64_t threads = walk_.lanes;
  if (walk_.kind == Walk::kNarrow) threads = kSpanThreads;
  if (walk_.kind == Walk::kStrided) threads = kStridedThreads;
  if (problem.batches == 1 && problem.rows <= threads * kCountBatch) return;

  const int64_t rows = problem.batches * problem.rows;
  const CountParams params{
      tally,
      problem.batches,
      problem.rows,
      ceil_div<int64_t>(problem.rows, kCountTile),
      counted_.in<double>(workspace),
      pays_to_compact(rows, device_) ? compacted_.in<kernels::u8>(workspace) : nullptr};
  const int64_t blocks = count_blocks(problem.batches, problem.rows, device_);
  launcher.launch(Role::kCount, {static_cast<u32>(blocks), kCountThreads, kernels::kBlockSumBytes},
                  &params);
  problem.counted_weights = params.parts;
  problem.counted_parts = static_cast<int32_t>(blocks);
  if (params.compacted == nullptr) return;
  problem.targets = {params.compacted, params.compacted + rows, problem.rows, 1, 1};
  problem.target_bytes = 1;
  problem.targets_compacted = true;
}

cuda::LaunchShape Schedule::strided_shape(const Problem& problem) const {
  const int64_t tile_rows = int64_t{kStridedThreads} / walk_.lanes *
                            strided_rows(static_cast<int>(job_.element_bytes), job_.is_plain);
  const int64_t tiles = problem.batches * ceil_div(problem.rows, tile_rows);
  return {static_cast<u32>(std::min(tiles, most_looping_blocks(job_, device_))), kStridedThreads,
          sizeof(SumScratch)};
}

}  // namespace lossrt::plans::walks
