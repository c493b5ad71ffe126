// Slices, pieces and slots. Timings are from an H100.
#include "plans/walks/wide.h"

#include <algorithm>

namespace lossrt::plans::walks {
namespace {

using namespace kernels::walks;
using kernels::FastDivisor;
using kernels::kLineBytes;
using kernels::staged_bytes;
using kernels::u32;

constexpr int64_t kSystemSharedBytes = 1024;  // what the hardware sets aside for each block

// Of logits, for each multiprocessor. Below the first, reading an ignored row costs less than the
// 0.6 us of waiting for its target. Above the second, one more launch does not show.
constexpr int64_t kMostEagerBytes = 64 << 10;
constexpr int64_t kLeastBytesZeroedLater = 2 << 20;
constexpr int64_t kLeastRowsInTurns = 12;  // for each multiprocessor
constexpr int64_t kZeroingBlocksPerMultiprocessor = 16;

}  // namespace

int64_t resident_slice_bytes(const cuda::Properties& device) {
  // While one block waits for its loads and one for its cluster, a third can store.
  const int64_t blocks = device.shared_bytes_per_multiprocessor >= 200 * 1024 ? 3 : 2;
  constexpr int64_t kScratchAndSlack = 4096;
  return (device.shared_bytes_per_multiprocessor / blocks) - kSystemSharedBytes - kScratchAndSlack;
}

SlicedLaunch sliced_launch(const Job& job, const cuda::Properties& device, const Walk& walk,
                           const Problem& problem, bool keeps_slice) {
  const int64_t element = job.element_bytes;
  const int64_t classes = std::max(problem.classes, 1);  // a shard may have none
  const int64_t tensors = job.is_paired() ? 2 : 1;
  const int64_t slice_classes =
      std::min(classes, round_up(ceil_div<int64_t>(classes, walk.slices), kLineBytes / element));
  const int64_t slice_bytes = slice_classes * element;
  const int64_t piece_bytes = int64_t{walk.lanes} * kTileBytes;
  const int64_t pieces = ceil_div(slice_bytes, piece_bytes);

  Slicing slicing{};
  slicing.bulk = !walk.async;
  slicing.slices = FastDivisor::of(walk.slices);
  slicing.rows = FastDivisor::of(static_cast<u32>(problem.rows));
  slicing.slice_classes = FastDivisor::of(static_cast<u32>(slice_classes));
  slicing.piece_classes = FastDivisor::of(static_cast<u32>(piece_bytes / element));
  const bool whole_scratch = pieces > kStepsBeforeSpill || walk.slices > 1;
  slicing.first_slot = whole_lines(whole_scratch ? job.scratch_bytes : job.least_scratch_bytes);
  slicing.slot_bytes = whole_lines(staged_bytes(piece_bytes));

  // A third slot is worth 1% where misaligned rows keep a block busy longer, and else costs 0.5%.
  const bool misaligned = problem.logits.row_stride * element % kernels::kVectorBytes != 0;
  int64_t slots = misaligned && tensors == 1 && walk.lanes > 64 ? 3 : 2;
  if (keeps_slice) {
    const int64_t room = resident_slice_bytes(device) / tensors;
    slots = slice_bytes <= room ? pieces : room / piece_bytes;
  }
  slots = std::clamp<int64_t>(slots, 1, std::min<int64_t>(pieces, kernels::kMaxSlots));
  const int64_t last_slot_bytes = slots == pieces
                                      ? staged_bytes(slice_bytes - ((pieces - 1) * piece_bytes))
                                      : slicing.slot_bytes;
  slicing.slots = static_cast<int32_t>(slots);
  if (keeps_slice && slots < pieces) {
    if (!job.two_rounds) slicing.evict = Evict::kUnrepeated;  // worth 9% with half of it on chip
  } else if (problem.gradient.data == nullptr) {
    slicing.evict = Evict::kAll;
  }
  slicing.targets_offset = whole_lines(((slots - 1) * slicing.slot_bytes) + last_slot_bytes);
  return {
      slicing,
      {static_cast<u32>(problem.batches * problem.rows * walk.slices), static_cast<u32>(walk.lanes),
       static_cast<u32>(slicing.first_slot + (tensors * slicing.targets_offset))}};
}

WideLaunch wide_launch(const Job& job, const cuda::Properties& device, const Walk& walk,
                       const Problem& problem) {
  auto [slicing, shape] = sliced_launch(job, device, walk, problem, job.rereads_row());
  const int64_t rows = problem.batches * problem.rows;
  // Batch invariance gives a forward pass the slices of a fused one. With rows enough to fill the
  // GPU, a heavy kernel is better off taking them in turn than as a cluster.
  const bool in_turns =
      job.is_heavy && !job.rereads_row() && rows >= kLeastRowsInTurns * device.multiprocessors;
  const int turns = in_turns ? walk.slices : 1;
  slicing.slices = FastDivisor::of(walk.slices / turns);
  shape.blocks /= turns;
  shape.cluster_blocks = slicing.slices.divisor;

  const int64_t bytes_each = rows * problem.classes * job.element_bytes / device.multiprocessors;
  return {{slicing, turns, may_zero_later(job, walk) && bytes_each >= kLeastBytesZeroedLater,
           bytes_each <= kMostEagerBytes},
          shape};
}

bool may_zero_later(const Job& job, const Walk& walk) {
  return walk.kind == Walk::kWide && job.has_gradient && !job.is_paired() && walk.slices > 1;
}

cuda::LaunchShape skipped_rows_shape(int64_t rows, const cuda::Properties& device) {
  return {
      static_cast<u32>(std::min(rows, device.multiprocessors * kZeroingBlocksPerMultiprocessor)),
      kernels::kInPlaceThreads};
}

}  // namespace lossrt::plans::walks
