// Tiles, slices and pieces for many classes on a middle axis.
#include <algorithm>
#include <bit>

#include "plans/rows/geometry.h"

namespace lossrt::plans::rows {
namespace {

using namespace kernels::rows;
using kernels::FastDivisor;
using kernels::kVectorBytes;
using kernels::u32;

constexpr int64_t kLeastTileRows = kVectorBytes / 2;  // a line is whole vectors
constexpr int64_t kMostSlices = 256;        // whose records one warp merges within the error bound
constexpr int64_t kRecordsBytes = 850'000;  // of the megabyte that a plan may take beyond its rows

Walk scoring_walk(int64_t slices) {
  return {Walk::kStrided,
          std::min<int>(std::bit_ceil<uint64_t>(ceil_div<int64_t>(slices, 4)), kernels::kWarpSize)};
}

StridedLaunch launch_of(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                        const Problem& problem, StridedStep step) {
  const bool writes =
      step == StridedStep::kGradient || (step == StridedStep::kAll && shape.has_gradient);
  const int64_t element = shape.element_bytes;
  const int64_t tile_rows = strided_tile_rows(walk);
  const int64_t shared_rows = writes ? overlapping_rows(shape, tile_rows, problem.rows) : 0;
  const int64_t tiles = tiles_in(problem.rows, tile_rows, shared_rows);
  const int64_t line_bytes = tile_rows * element;
  const LineTeams copiers{std::countr_zero<uint64_t>(line_bytes / kVectorBytes),
                          static_cast<int32_t>(walk.lanes * kVectorBytes / element)};
  const auto layout_of = [&](const Tensor& tensor) {
    const int64_t stride = tensor.class_stride * element;
    const auto pitch = static_cast<u32>(line_pitch(line_bytes, stride));
    return LineLayout{stride, copiers.count * stride, 0, pitch, copiers.count * pitch};
  };
  StridedGeometry geometry{};
  geometry.lanes_log2 = std::countr_zero<u32>(walk.lanes);
  geometry.slices = FastDivisor::of(walk.slices);
  geometry.tiles = FastDivisor::of(static_cast<u32>(problem.batches * tiles));
  geometry.tiles_per_batch = FastDivisor::of(static_cast<u32>(tiles));
  geometry.tile_step = static_cast<int32_t>(tile_rows - shared_rows);
  geometry.overlaps = shared_rows != 0 && problem.gradient.data != problem.logits.data;
  geometry.step = step;
  geometry.slice_classes = static_cast<int32_t>(ceil_div<int64_t>(problem.classes, walk.slices));
  geometry.inbox = static_cast<u32>(whole_lines(sizeof(StridedScratch)));
  geometry.copiers = copiers;
  geometry.logits = layout_of(problem.logits);
  if (shape.is_paired()) geometry.targets = layout_of(problem.targets);
  geometry.gradient = layout_of(problem.gradient);

  const int64_t cluster = step == StridedStep::kAll ? walk.slices : 1;
  const int64_t inbox_bytes = cluster > 1 ? cluster * tile_rows * shape.record_bytes : 0;
  const int64_t class_bytes = geometry.logits.pitch + geometry.targets.pitch;
  const int64_t round = int64_t{walk.lanes} * strided_chunk(element);
  const bool stays = writes && step == StridedStep::kAll &&
                     (geometry.slice_classes * class_bytes) + inbox_bytes <=
                         resident_block_bytes(device) - geometry.inbox - (3 * kernels::kLineBytes);
  const int64_t piece_bytes = tuning_for(device).strided.piece_bytes;
  const int64_t rounds = stays ? ceil_div<int64_t>(geometry.slice_classes, round)
                               : std::max<int64_t>(piece_bytes / (round * class_bytes), 1);
  geometry.piece_classes = static_cast<int32_t>(rounds * round);

  const int64_t lines = step == StridedStep::kScore
                            ? 0
                            : std::min<int64_t>(geometry.slice_classes, 2 * rounds * round);
  int64_t shared_bytes = geometry.inbox + inbox_bytes;
  for (LineLayout* layout : {&geometry.logits, &geometry.targets}) {
    layout->first_slot = static_cast<u32>(whole_lines(shared_bytes));
    shared_bytes = layout->first_slot + (lines * layout->pitch) + kVectorBytes;
  }
  return {geometry,
          {static_cast<u32>(problem.batches * tiles * walk.slices),
           static_cast<u32>(block_threads(walk)), static_cast<u32>(shared_bytes),
           static_cast<u32>(cluster)}};
}

}  // namespace

int64_t strided_tile_rows(const Walk& walk) {
  return std::max(kStridedThreads / walk.lanes, kLeastTileRows);
}

int64_t most_strided_totals(const RowShape& shape, const Walk& walk) {
  const Walk scoring = walk.splits ? scoring_walk(kMostSlices) : walk;
  // A run may have an odd number of rows where the plan has not.
  const int64_t tile_rows = strided_tile_rows(scoring);
  const int64_t overlap = overlapping_rows(shape, tile_rows, 1);
  return shape.batches * tiles_in(shape.rows, tile_rows, overlap) * scoring.slices;
}

int64_t most_strided_records(const RowShape& shape) {
  const int64_t rows = shape.all_rows();
  return std::max(rows,
                  std::min(kRecordsBytes / shape.sum_bytes / kMostSlices, rows) * kMostSlices);
}

int recorded_slices(const RowShape& shape, const cuda::Properties& device, const Walk& walk) {
  if (shape.all_rows() == 0) return 1;
  const Tuning::Strided& tuning = tuning_for(device).strided;
  const int64_t tiles = shape.batches * ceil_div(shape.rows, strided_tile_rows(walk));
  const int64_t slices = std::min({device.multiprocessors * tuning.blocks / tiles,
                                   shape.classes / (walk.lanes * tuning.least_lane_classes),
                                   most_strided_records(shape) / shape.all_rows()});
  return static_cast<int>(std::max<int64_t>(slices, 1));
}

StridedLaunch strided_launch(RowShape shape, const cuda::Properties& device, Walk walk,
                             const Problem& problem, StridedStep step, void* records) {
  shape.batches = problem.batches;
  shape.rows = problem.rows;
  shape.classes = problem.classes;
  const int recorded = walk.splits ? recorded_slices(shape, device, walk) : 1;
  if (step == StridedStep::kRecord) walk.slices = recorded;
  if (step == StridedStep::kScore) walk = scoring_walk(recorded);
  if (step == StridedStep::kGradient) {
    const int64_t slice = walk.lanes * tuning_for(device).strided.gradient_lane_classes;
    const int64_t most = kMostBlocks / (problem.batches * problem.rows);
    walk.slices = static_cast<int>(
        std::clamp<int64_t>(problem.classes / slice, 1, std::max<int64_t>(most, 1)));
  }
  StridedLaunch launch = launch_of(shape, device, walk, problem, step);
  launch.geometry.records = static_cast<u32*>(records);
  launch.geometry.recorded_slices = step == StridedStep::kScore ? recorded : 1;
  return launch;
}

}  // namespace lossrt::plans::rows
