// Carves a walk's workspace, and launches the count of a mean's divisor.
#include "plans/rows/around.h"

#include <algorithm>

#include "plans/rows/geometry.h"

namespace lossrt::plans::rows {
namespace {

using namespace kernels::rows;
using kernels::u32;

int64_t count_blocks(int64_t batches, int64_t rows, const cuda::Properties& device) {
  return std::min(batches * ceil_div<int64_t>(rows, kCountTile),
                  device.multiprocessors * tuning_for(device).support.count_blocks);
}

bool pays_to_compact(int64_t rows, const cuda::Properties& device) {
  return rows >= device.multiprocessors * tuning_for(device).narrow.least_compacted_rows_each;
}

}  // namespace

bool is_ample(const RowShape& shape, uint64_t workspace_bytes) {
  constexpr uint64_t kAllElse = 1 << 20;  // of a narrow walk, on a GPU of 1000 multiprocessors
  return workspace_bytes >= shape.all_rows() + kAllElse;
}

AroundWalk::AroundWalk(const RowShape& of_rows, const cuda::Properties& on, const Walk& chosen,
                       bool minimal_workspace)
    : shape(of_rows), device(on), walk(chosen) {
  WorkspaceCarver carver;
  const int64_t rows = shape.all_rows();
  if (shape.counts_first) {
    counted_ = carver.take(count_blocks(shape.batches, shape.rows, device), sizeof(double));
    if (!minimal_workspace && walk.kind == Walk::kNarrow && shape.index_bytes > 1 &&
        shape.classes <= kCompactInvalid && pays_to_compact(rows, device)) {
      compacted_ = carver.take(rows, 1);
    }
  }
  if (shape.has_scalar_loss) {
    int64_t totals = rows;
    if (walk.kind == Walk::kNarrow) totals = std::min(rows, most_looping_blocks(shape, device));
    if (walk.kind == Walk::kStrided) totals = most_strided_totals(shape, walk);
    summation_ = Summation(carver, totals, device);
  }
  if (walk.has_split_kernel() && walk.slices > 1) {
    slice_records = carver.take(rows * walk.slices, shape.record_bytes);
  }
  if (walk.splits) {
    slice_records = carver.take(most_strided_records(shape), shape.sum_bytes);
  }
  workspace_bytes = carver.bytes();
}

void AroundWalk::load(const Loader& loader, int32_t dtype) {
  if (shape.counts_first) loader.load(count_, {"support", "count"}, dtype);
  if (shape.has_scalar_loss) summation_.load(loader, dtype);
  if (shape.has_gradient) zeroing_.load(loader, dtype);
}

void AroundWalk::launch_count(Problem& problem, const DivisorRule& rule, void* workspace,
                              Queue& queue) const {
  // If a block can read all targets in one go, that is quicker than another launch.
  if (problem.batches == 1 && problem.rows <= block_threads(walk) * kCountBatch) return;

  const int64_t rows = problem.batches * problem.rows;
  const CountParams params{
      rule,
      problem.batches,
      problem.rows,
      ceil_div<int64_t>(problem.rows, kCountTile),
      counted_.in<double>(workspace),
      pays_to_compact(rows, device) ? compacted_.in<kernels::u8>(workspace) : nullptr};
  const int64_t blocks = count_blocks(problem.batches, problem.rows, device);
  queue.launch(count_, {static_cast<u32>(blocks), kCountThreads, kernels::kBlockSumBytes}, params);
  problem.counted_weights = params.parts;
  problem.counted_parts = static_cast<int32_t>(blocks);
  if (params.compacted == nullptr) return;
  problem.targets = {params.compacted, params.compacted + rows, problem.rows, 1, 1};
  problem.target_bytes = 1;
  problem.ignore_index = kCompactIgnored;
  problem.targets_compacted = true;
}

}  // namespace lossrt::plans::rows
