// Slices, pieces and slots.
#include <algorithm>

#include "kernels/elementwise/in_place.h"
#include "plans/rows/geometry.h"

namespace lossrt::plans::rows {
namespace {

using namespace kernels::rows;
using kernels::FastDivisor;
using kernels::kLineBytes;
using kernels::staged_bytes;
using kernels::u32;

constexpr int64_t kSystemSharedBytes = 1024;  // what the hardware sets aside for each block

}  // namespace

int64_t resident_block_bytes(const cuda::Properties& device) {
  const int64_t blocks = device.shared_bytes_per_multiprocessor >=
                                 tuning_for(device).wide.least_shared_bytes_for_three_blocks
                             ? 3
                             : 2;
  return (device.shared_bytes_per_multiprocessor / blocks) - kSystemSharedBytes;
}

int64_t resident_slice_bytes(const cuda::Properties& device) {
  constexpr int64_t kScratchAndSlack = 4096;
  return resident_block_bytes(device) - kScratchAndSlack;
}

SlicedLaunch sliced_launch(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                           const Problem& problem, bool keeps_slice) {
  const Tuning::Wide& tuning = tuning_for(device).wide;
  const int64_t element = shape.element_bytes;
  const int64_t classes = std::max(problem.classes, 1);  // a shard may have none
  const int64_t tensors = shape.is_paired() ? 2 : 1;
  const int64_t slice_classes =
      std::min(classes, round_up(ceil_div<int64_t>(classes, walk.slices), kLineBytes / element));
  const int64_t slice_bytes = slice_classes * element;
  const bool misaligned = problem.logits.row_stride * element % kernels::kVectorBytes != 0;
  const bool has_third_slot = misaligned && tensors == 1 && walk.lanes > 64;
  const int64_t room = resident_slice_bytes(device) / tensors;
  // Long pieces must leave room for two slots, and for as many blocks.
  const bool fits_long_pieces =
      keeps_slice ? std::min<int64_t>(slice_bytes, 4 * walk.lanes * kTileBytes) <= room
                  : tensors == 1 && !has_third_slot;
  const bool is_long_run = problem.batches * problem.rows * classes * element >=
                           device.multiprocessors * tuning.least_bytes_in_long_pieces_each;
  const int64_t tiles = walk.kind == Walk::kWide && fits_long_pieces && is_long_run ? 2 : 1;
  const int64_t piece_bytes = tiles * walk.lanes * kTileBytes;
  const int64_t pieces = ceil_div(slice_bytes, piece_bytes);

  Slicing slicing{};
  slicing.bulk = !walk.async;
  slicing.slices = FastDivisor::of(walk.slices);
  slicing.rows = FastDivisor::of(static_cast<u32>(problem.rows));
  slicing.slice_classes = FastDivisor::of(static_cast<u32>(slice_classes));
  slicing.piece_classes = FastDivisor::of(static_cast<u32>(piece_bytes / element));
  slicing.pieces_before_spill = static_cast<int32_t>(kStepsBeforeSpill / tiles);
  const bool whole_scratch = pieces > slicing.pieces_before_spill || walk.slices > 1;
  slicing.first_slot = whole_lines(whole_scratch ? shape.scratch_bytes : shape.least_scratch_bytes);
  slicing.slot_bytes = whole_lines(staged_bytes(piece_bytes));

  int64_t slots = has_third_slot ? tuning.misaligned_slots : 2;
  if (keeps_slice) slots = slice_bytes <= room ? pieces : room / piece_bytes;
  slots = std::clamp<int64_t>(slots, 1, std::min<int64_t>(pieces, kernels::kMaxSlots));
  const int64_t last_slot_bytes = slots == pieces
                                      ? staged_bytes(slice_bytes - ((pieces - 1) * piece_bytes))
                                      : slicing.slot_bytes;
  slicing.slots = static_cast<int32_t>(slots);
  if (keeps_slice && slots < pieces) {
    if (!shape.two_rounds) slicing.evict = Evict::kUnrepeated;  // worth 9% with half of it on chip
  } else if (problem.gradient.data == nullptr) {
    slicing.evict = Evict::kAll;
  }
  slicing.targets_offset = whole_lines(((slots - 1) * slicing.slot_bytes) + last_slot_bytes);
  return {
      slicing,
      {static_cast<u32>(problem.batches * problem.rows * walk.slices), static_cast<u32>(walk.lanes),
       static_cast<u32>(slicing.first_slot + (tensors * slicing.targets_offset))}};
}

WideLaunch wide_launch(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                       const Problem& problem) {
  const Tuning::Wide& tuning = tuning_for(device).wide;
  auto [slicing, launch] = sliced_launch(shape, device, walk, problem, shape.rereads_row());
  const int64_t rows = problem.batches * problem.rows;
  // Batch invariance gives a forward pass the slices of a fused one. With rows enough to fill the
  // GPU, a compute-bound kernel is better off taking them in turn than as a cluster.
  const bool in_turns = shape.is_compute_bound && !shape.rereads_row() &&
                        rows >= tuning.least_rows_in_turns_each * device.multiprocessors;
  const int turns = in_turns ? walk.slices : 1;
  slicing.slices = FastDivisor::of(walk.slices / turns);
  launch.blocks /= turns;
  launch.cluster_blocks = slicing.slices.divisor;

  const int64_t bytes_each = rows * problem.classes * shape.element_bytes / device.multiprocessors;
  return {{slicing, turns,
           may_zero_later(shape, walk) && bytes_each >= tuning.least_bytes_zeroed_later_each,
           bytes_each <= tuning.most_eager_bytes_each},
          launch};
}

bool may_zero_later(const RowShape& shape, const Walk& walk) {
  return walk.kind == Walk::kWide && shape.has_gradient && !shape.is_paired() && walk.slices > 1;
}

cuda::LaunchShape skipped_rows_shape(int64_t rows, const cuda::Properties& device) {
  return {static_cast<u32>(
              std::min(rows, device.multiprocessors * tuning_for(device).wide.zeroing_blocks)),
          kernels::kInPlaceThreads};
}

}  // namespace lossrt::plans::rows
