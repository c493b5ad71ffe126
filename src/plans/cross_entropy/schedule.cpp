// Launch geometry. Timings are from an H100.
#include "plans/cross_entropy/schedule.h"

#include <algorithm>
#include <bit>

#include "kernels/cross_entropy/narrow.h"
#include "kernels/cross_entropy/strided.h"
#include "kernels/cross_entropy/wide.h"
#include "plans/knob.h"
#include "plans/reduction.h"

namespace lossrt::plans::cross_entropy {
namespace {

using namespace kernels::cross_entropy;
using kernels::kVectorBytes;
using kernels::staged_bytes;
using kernels::u32;

constexpr int64_t kLineBytes = 128;           // slots and slices start on cache lines
constexpr int64_t kSystemSharedBytes = 1024;  // what the hardware sets aside for each block
constexpr int64_t kMostBlocks = INT32_MAX;

// Up to here each warp counts the targets for itself, which is quicker than another launch.
constexpr int64_t kMostRowsCountedInPlace = 128;
constexpr int kCountBlocksPerMultiprocessor = 4;

#define kNarrowThreads knob("K_NT", 128)
constexpr int64_t kNarrowMostTilesPerLane = 8;  // it has no spill to f64

bool is_soft(const Desc& desc) { return desc.target_kind == LOSSRT_TARGET_SOFT; }

int64_t whole_lines(int64_t bytes) { return round_up(bytes, kLineBytes); }

// Statistics have one size in all variants of one arithmetic type.
template <template <class> class Struct>
int64_t size_for(const Desc& desc) {
  return desc.dtype == LOSSRT_DTYPE_F64 ? sizeof(Struct<Variant<double, kGeneral>>)
                                        : sizeof(Struct<Variant<float, kGeneral>>);
}

int64_t count_blocks(int64_t rows, int64_t tiles, const cuda::Properties& device) {
  if (rows <= knob("K_SELF", kMostRowsCountedInPlace)) return 0;
  return std::min<int64_t>(
      tiles, int64_t{device.multiprocessors} * knob("K_CB", kCountBlocksPerMultiprocessor));
}

// For the walks whose blocks loop: enough blocks to balance the load, few enough to sum quickly.
int64_t most_looping_blocks(const cuda::Properties& device) {
  return int64_t{device.multiprocessors} * knob("K_BLOCKS", 32);
}

// Rows come in one copy unless their padding would cost more than separate copies do.
SpanLayout span_layout(int64_t row_bytes, int64_t stride_bytes) {
  const int64_t apart = staged_bytes(row_bytes);
  const bool one_copy = stride_bytes <= apart;
  return {0, static_cast<u32>(one_copy ? stride_bytes : apart),
          static_cast<u32>(one_copy ? 0 : stride_bytes % kVectorBytes),
          static_cast<int32_t>(row_bytes), one_copy};
}

}  // namespace

int64_t staged_row_bytes(const Desc& desc) {
  return desc.classes * element_bytes(desc.dtype) * (is_soft(desc) ? 2 : 1);
}

int64_t resident_slice_bytes(const cuda::Properties& device) {
  // While one block waits for its loads and one for its cluster, a third can store.
  const int64_t blocks =
      knob("K_RESIDENT", device.shared_bytes_per_multiprocessor >= 200 * 1024 ? 3 : 2);
  constexpr int64_t kScratchAndSlack = 4096;
  return (device.shared_bytes_per_multiprocessor / blocks) - kSystemSharedBytes - kScratchAndSlack;
}

const char* schedule_limit(const Desc& desc, const cuda::Properties& device, const Walk& walk) {
  if (walk.kind != Walk::kNarrow) {
    return desc.batches * desc.rows > kMostBlocks / walk.slices ? "too many rows for its grid"
                                                                : nullptr;
  }
  if (staged_row_bytes(desc) > kNarrowMostTilesPerLane * kTileBytes * walk.lanes) {
    return "rows are too long for its lanes";
  }
  const int64_t least_span_rows = kNarrowThreads / walk.lanes;
  // One slot of rows at their worst pitch, with their targets.
  if (least_span_rows * (staged_row_bytes(desc) + (4 * kVectorBytes)) + 1024 >
      device.shared_bytes_per_block) {
    return "rows are too long for shared memory";
  }
  return desc.batches * ceil_div(desc.rows, least_span_rows) > kMostBlocks
             ? "too many rows for its grid"
             : nullptr;
}

struct Schedule::Context {
  const Desc& desc;
  Params params;
  void* workspace;
  Launcher& launcher;

  int64_t rows() const { return params.batches * params.rows; }
  int64_t element() const { return element_bytes(desc.dtype); }
  Role main() const { return params.classes == desc.classes ? Role::kSpecialised : Role::kMain; }
};

Schedule::Schedule(const Desc& desc, const cuda::Properties& device, const Choice& choice)
    : device_(device), choice_(choice) {
  if (device.is_host()) return;
  const Walk& walk = choice.walk;
  const int64_t rows = desc.batches * desc.rows;
  WorkspaceCarver carver;
  if (counts_first(desc)) {
    const int64_t tiles = desc.batches * ceil_div<int64_t>(desc.rows, kCountTile);
    counted_ = carver.take(count_blocks(rows, tiles, device), sizeof(double));
  }
  if (walk.kind == Walk::kSplit)
    records_ = carver.take(rows * walk.slices, size_for<SliceRecord>(desc));
  if (has_scalar_loss(desc)) {
    const bool loops = walk.kind == Walk::kNarrow || walk.kind == Walk::kStrided;
    summation_ = Summation(carver, loops ? std::min(rows, most_looping_blocks(device)) : rows);
  }
  workspace_bytes_ = carver.bytes();
}

void Schedule::launch(const Desc& desc, const Run& run, void* workspace, Launcher& launcher) const {
  Context context{desc, run.params, workspace, launcher};
  context.params.loss.totals = summation_.totals(workspace);
  launch_zero(launcher, run.padding, device_);
  int64_t totals = 0;
  if (context.rows() != 0) {
    if (counts_first(desc)) launch_count(context);
    switch (choice_.walk.kind) {
      case Walk::kNarrow: totals = launch_narrow(context); break;
      case Walk::kStrided: totals = launch_strided(context); break;
      default: totals = launch_wide(context);
    }
  }
  if (has_scalar_loss(desc)) summation_.launch(launcher, workspace, totals, run.output);
}

void Schedule::launch_count(Context& context) const {
  const CountParams params{context.params, counted_.in<double>(context.workspace),
                           ceil_div<int64_t>(context.params.rows, kCountTile)};
  const int64_t blocks =
      count_blocks(context.rows(), context.params.batches * params.tiles_per_batch, device_);
  if (blocks == 0) return;
  context.launcher.launch(
      Role::kCount, {static_cast<u32>(blocks), kCountThreads, kernels::kBlockSumBytes}, &params);
  context.params.counted_weights = params.parts;
  context.params.counted_parts = static_cast<int32_t>(blocks);
}

int64_t Schedule::launch_narrow(const Context& context) const {
  const Params& problem = context.params;
  const int lanes = choice_.walk.lanes;
  const int64_t row_bytes = problem.classes * context.element();
  NarrowParams params{};
  params.problem = problem;
  params.bulk = !choice_.walk.async;
  params.lanes_log2 = std::countr_zero<u32>(lanes);
  params.logits = span_layout(row_bytes, problem.logits.row_stride * context.element());
  params.targets = span_layout(is_soft(context.desc) ? row_bytes : problem.target_bytes,
                               problem.targets.row_stride * problem.target_bytes);

  // Each team takes the same number of rows from a span; fewer if that leaves the GPU idle.
  const int64_t teams = kNarrowThreads / lanes;
  const int64_t pitch = int64_t{params.logits.pitch} + params.targets.pitch;
  const int64_t rows_per_team =
      std::clamp<int64_t>(std::min(knob("K_SPAN", 16384) / (teams * pitch),
                                   context.rows() / (teams * 8 * device_.multiprocessors)),
                          1, 8);
  const int64_t span_rows = teams * rows_per_team;
  params.span_rows = static_cast<int32_t>(span_rows);
  params.spans_per_batch = static_cast<u32>(ceil_div(problem.rows, span_rows));
  params.spans = static_cast<u32>(problem.batches * params.spans_per_batch);
  const int64_t blocks = std::min<int64_t>(params.spans, most_looping_blocks(device_));

  params.first_slot = whole_lines(sizeof(NarrowScratch));
  params.targets.offset = whole_lines(staged_bytes(span_rows * params.logits.pitch));
  params.slot_bytes =
      params.targets.offset + whole_lines(staged_bytes(span_rows * params.targets.pitch));
  const int64_t room = device_.shared_bytes_per_block - params.first_slot;
  params.slots = static_cast<int32_t>(std::min(
      {knob("K_NSLOTS", 2), ceil_div<int64_t>(params.spans, blocks), room / params.slot_bytes}));
  int64_t shared_bytes = params.first_slot + (int64_t{params.slots} * params.slot_bytes);

  // A few lanes cannot fill a sector by themselves, so their gradient is gathered on chip first.
  const int64_t gathered_bytes = staged_bytes(span_rows * row_bytes);
  if (has_gradient(context.desc) && lanes < knob("K_DIRECT", 8) &&
      problem.gradient.row_stride == problem.classes &&
      shared_bytes + gathered_bytes <= device_.shared_bytes_per_block) {
    params.gradient_offset = static_cast<u32>(shared_bytes);
    shared_bytes += gathered_bytes;
  }
  context.launcher.launch(
      context.main(),
      {static_cast<u32>(blocks), static_cast<u32>(kNarrowThreads), static_cast<u32>(shared_bytes)},
      &params);
  return blocks;
}

int64_t Schedule::launch_wide(const Context& context) const {
  const Walk& walk = choice_.walk;
  const int64_t classes = context.params.classes;
  const int64_t tensors = is_soft(context.desc) ? 2 : 1;
  const int64_t slice_classes = std::min(
      classes, round_up(ceil_div<int64_t>(classes, walk.slices), kLineBytes / context.element()));
  const int64_t slice_bytes = slice_classes * context.element();
  const int64_t piece_bytes = int64_t{walk.lanes} * kTileBytes;
  const int64_t pieces = ceil_div(slice_bytes, piece_bytes);

  WideParams params{};
  params.problem = context.params;
  params.bulk = !walk.async;
  params.slices = walk.slices;
  params.slice_classes = static_cast<int32_t>(slice_classes);
  params.first_slot = whole_lines(size_for<WideScratch>(context.desc));
  params.slot_bytes = whole_lines(staged_bytes(piece_bytes));

  // A slice is kept whole if a gradient will need it again and it fits; else it streams.
  const int64_t room = resident_slice_bytes(device_) / tensors;
  int64_t slots = knob("K_FSLOTS", 3 - (tensors - 1));
  if (has_gradient(context.desc) && walk.kind == Walk::kWide) {
    slots = slice_bytes <= room ? pieces : room / piece_bytes;
  }
  slots = std::clamp<int64_t>(slots, 1, std::min<int64_t>(pieces, kernels::kMaxSlots));
  const int64_t last_slot_bytes = slots == pieces
                                      ? staged_bytes(slice_bytes - ((pieces - 1) * piece_bytes))
                                      : params.slot_bytes;
  params.slots = static_cast<int32_t>(slots);
  params.soft_offset = whole_lines(((slots - 1) * params.slot_bytes) + last_slot_bytes);

  cuda::LaunchShape shape{static_cast<u32>(context.rows() * walk.slices),
                          static_cast<u32>(walk.lanes),
                          static_cast<u32>(params.first_slot + (tensors * params.soft_offset))};
  if (walk.kind == Walk::kWide) {
    shape.cluster_blocks = walk.slices;
  } else {
    params.records = records_.in<void>(context.workspace);
    params.records_per_row = walk.slices;
    params.phase = Phase::kPartial;
    context.launcher.launch(context.main(), shape, &params);
    params.phase = Phase::kFinish;
    if (!has_gradient(context.desc)) {
      params.slices = 1;
      shape.blocks = static_cast<u32>(context.rows());
    }
  }
  context.launcher.launch(context.main(), shape, &params);
  return context.rows();
}

int64_t Schedule::launch_strided(const Context& context) const {
  const int lanes = choice_.walk.lanes;
  const int64_t teams = kStridedThreads / lanes;
  const StridedParams params{context.params, std::countr_zero<u32>(lanes)};
  const int64_t tiles =
      context.params.batches *
      ceil_div(context.params.rows,
               teams * strided_rows(static_cast<int>(context.element()), choice_.variant.features));
  const int64_t blocks = std::min(tiles, most_looping_blocks(device_));
  context.launcher.launch(context.main(),
                          {static_cast<u32>(blocks), kStridedThreads, kernels::kBlockSumBytes},
                          &params);
  return blocks;
}

}  // namespace lossrt::plans::cross_entropy
