// Launch geometry. Timings are from an H100.
#include "plans/cross_entropy/schedule.h"

#include <algorithm>
#include <bit>

#include "kernels/cross_entropy/spans.h"
#include "kernels/cross_entropy/strided.h"
#include "kernels/cross_entropy/wide_params.h"
#include "plans/reduction.h"

namespace lossrt::plans::cross_entropy {
namespace {

using namespace kernels::cross_entropy;
using kernels::FastDivisor;
using kernels::kLineBytes;
using kernels::kVectorBytes;
using kernels::staged_bytes;
using kernels::u32;

constexpr int64_t kSystemSharedBytes = 1024;  // what the hardware sets aside for each block
constexpr int64_t kMostBlocks = INT32_MAX;

constexpr int kCountBlocksPerMultiprocessor = 4;

// Of logits, for each multiprocessor. Below the first, reading an ignored row costs less than the
// 0.6 us of waiting for its target. Above the second, one more launch does not show.
constexpr int64_t kMostEagerBytes = 64 << 10;
constexpr int64_t kLeastBytesZeroedLater = 2 << 20;
constexpr int64_t kLeastRowsInTurns = 12;  // for each multiprocessor
constexpr int64_t kZeroingBlocksPerMultiprocessor = 16;

constexpr int64_t kNarrowThreads = 128;         // 64 lose 3% to 10%, and 256 gain nothing
constexpr int64_t kMostRowsPerTeam = 32;        // their losses are added in the arithmetic type
constexpr int64_t kNarrowMostTilesPerLane = 8;  // it has no spill to f64

int64_t whole_lines(int64_t bytes) { return round_up<int64_t>(bytes, kLineBytes); }

// Statistics have one size in all variants of one arithmetic type.
template <class Real>
int64_t wide_scratch_bytes(bool whole) {
  using Scratch = WideScratch<Variant<Real, kGeneral>>;
  return whole ? sizeof(Scratch) : offsetof(Scratch, spilled);
}

int64_t record_bytes(const Desc& desc) {
  return desc.dtype == LOSSRT_DTYPE_F64 ? sizeof(SliceRecord<Variant<double, kGeneral>>)
                                        : sizeof(SliceRecord<Variant<float, kGeneral>>);
}

int64_t count_blocks(int64_t tiles, const cuda::Properties& device) {
  return std::min<int64_t>(tiles, int64_t{device.multiprocessors} * kCountBlocksPerMultiprocessor);
}

// For the walks whose blocks loop: enough blocks to balance the load, few enough to sum quickly.
int64_t most_looping_blocks(const Desc& desc, const cuda::Properties& device) {
  return int64_t{device.multiprocessors} * (has_gradient(desc) ? 48 : 32);
}

// Where `rows` rows of the tensor lie in a slot. A row has `width` elements of `element` bytes.
SpanLayout span_layout(const Tensor& tensor, int64_t width, int64_t element, int64_t rows) {
  const bool lines_are_rows = tensor.class_stride == 1;
  const int64_t lines = lines_are_rows ? rows : width;
  const int64_t line_bytes = (lines_are_rows ? width : rows) * element;
  const int64_t stride = (lines_are_rows ? tensor.row_stride : tensor.class_stride) * element;
  // Lines come in one copy, padding and all, if they are as close as separate copies would put
  // them. Those keep each line's misalignment, and must not share a unit.
  int64_t unit = line_bytes >= 4 * kLineBytes ? kLineBytes : kVectorBytes;
  const int64_t least_pitch = line_bytes + unit - 1;
  const int64_t apart = least_pitch + ((stride - least_pitch) & (unit - 1));
  const bool one_copy = lines_are_rows && stride <= apart;
  if (one_copy) unit = kLineBytes;
  const int64_t pitch = one_copy ? stride : apart;

  SpanLayout layout{};
  layout.batch_bytes = tensor.batch_stride * element;
  layout.row_bytes = tensor.row_stride * element;
  layout.line_bytes = stride;
  layout.row_step = static_cast<u32>(lines_are_rows ? pitch : element);
  layout.class_step = static_cast<u32>(lines_are_rows ? element : pitch);
  layout.first_row_bytes = static_cast<int32_t>(lines_are_rows ? line_bytes : element);
  layout.unit = static_cast<int32_t>(unit);
  layout.copies = SpanLayout::kByClass;
  if (lines_are_rows) layout.copies = one_copy ? SpanLayout::kOne : SpanLayout::kByRow;
  layout.bytes =
      static_cast<u32>(whole_lines(staged_bytes(((lines - 1) * pitch) + line_bytes, unit)));
  return layout;
}

}  // namespace

int64_t staged_row_bytes(const Desc& desc) {
  return desc.classes * element_bytes(desc.dtype) * (is_soft(desc) ? 2 : 1);
}

int64_t resident_slice_bytes(const cuda::Properties& device) {
  // While one block waits for its loads and one for its cluster, a third can store.
  const int64_t blocks = device.shared_bytes_per_multiprocessor >= 200 * 1024 ? 3 : 2;
  constexpr int64_t kScratchAndSlack = 4096;
  return (device.shared_bytes_per_multiprocessor / blocks) - kSystemSharedBytes - kScratchAndSlack;
}

bool is_heavy(const Desc& desc) {
  return kernels::cross_entropy::is_heavy(element_bytes(desc.dtype), features_of(desc));
}

const char* schedule_limit(const Desc& desc, const cuda::Properties& device, const Walk& walk) {
  if (walk.kind != Walk::kNarrow) {
    return desc.batches * desc.rows > kMostBlocks / walk.slices ? "too many rows for its grid"
                                                                : nullptr;
  }
  if (staged_row_bytes(desc) > kNarrowMostTilesPerLane * kTileBytes * walk.lanes) {
    return "rows are too long for its lanes";
  }
  if (walk.lanes == 1 && desc.classes > kMostSoloClasses) return "rows are too long for its lanes";
  const int64_t least_span_rows = kNarrowThreads / walk.lanes;
  // One slot of rows at their worst pitch, with their targets.
  const int64_t row_bytes = staged_row_bytes(desc);
  if ((least_span_rows * (row_bytes + (row_bytes / 2) + (4 * kVectorBytes))) + 2048 >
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
    counted_ = carver.take(count_blocks(tiles, device), sizeof(double));
  }
  if (walk.kind == Walk::kSplit) records_ = carver.take(rows * walk.slices, record_bytes(desc));
  if (has_scalar_loss(desc)) {
    const bool loops = walk.kind == Walk::kNarrow || walk.kind == Walk::kStrided;
    summation_ =
        Summation(carver, loops ? std::min(rows, most_looping_blocks(desc, device)) : rows);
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
  // If a block can read all targets in one go, that is quicker than another launch.
  int64_t threads = choice_.walk.lanes;
  if (choice_.walk.kind == Walk::kNarrow) threads = kNarrowThreads;
  if (choice_.walk.kind == Walk::kStrided) threads = kStridedThreads;
  if (context.params.batches == 1 && context.rows() <= threads * kCountBatch) return;

  const CountParams params{context.params, counted_.in<double>(context.workspace),
                           ceil_div<int64_t>(context.params.rows, kCountTile)};
  const int64_t blocks = count_blocks(context.params.batches * params.tiles_per_batch, device_);
  context.launcher.launch(
      Role::kCount, {static_cast<u32>(blocks), kCountThreads, kernels::kBlockSumBytes}, &params);
  context.params.counted_weights = params.parts;
  context.params.counted_parts = static_cast<int32_t>(blocks);
}

int64_t Schedule::launch_narrow(const Context& context) const {
  const Params& problem = context.params;
  const int lanes = choice_.walk.lanes;
  const int64_t row_bytes = problem.classes * context.element();
  const int64_t target_width = is_soft(context.desc) ? problem.classes : 1;
  SpanParams params{};
  params.problem = problem;
  params.bulk = !choice_.walk.async;
  params.lanes_log2 = std::countr_zero<u32>(lanes);
  const auto lay_out = [&](int64_t rows) {
    params.span_rows = static_cast<int32_t>(rows);
    params.logits = span_layout(problem.logits, problem.classes, context.element(), rows);
    params.targets = span_layout(problem.targets, target_width, problem.target_bytes, rows);
    params.slot_bytes = params.logits.bytes + params.targets.bytes;
  };

  // Each team takes the same number of rows from a span; fewer if that leaves the GPU idle.
  const int64_t teams = kNarrowThreads / lanes;
  lay_out(teams);
  const bool gradient = has_gradient(context.desc);
  // A gradient needs room beside the span, and lone threads have the most overhead to spread.
  const int64_t span_bytes = !gradient && lanes == 1 ? 27000 : 18432;
  const int64_t rows_per_team = std::min({span_bytes / params.slot_bytes, kMostRowsPerTeam,
                                          context.rows() / (teams * 8 * device_.multiprocessors)});
  if (rows_per_team > 1) lay_out(teams * rows_per_team);
  params.spans_per_batch =
      FastDivisor::of(static_cast<u32>(ceil_div<int64_t>(problem.rows, params.span_rows)));

  const int64_t spans = problem.batches * params.spans_per_batch.divisor;
  const int64_t blocks = std::min(spans, most_looping_blocks(context.desc, device_));
  if (spans > blocks) {
    params.looping_blocks = static_cast<u32>(blocks / 2);
    params.looped_spans = static_cast<u32>(spans - (blocks - params.looping_blocks));
  }

  params.first_slot = whole_lines(sizeof(SpanScratch));

  // Other blocks hide a block's wait as well as a second slot does, unless that one is cheap.
  const bool prefetches =
      !gradient && lanes > 1 && spans > blocks && params.slot_bytes <= 20 * 1024;
  params.slots = prefetches ? 2 : 1;
  int64_t shared_bytes = params.first_slot + (int64_t{params.slots} * params.slot_bytes);

  // A few lanes cannot fill a sector by themselves, so their gradient is gathered on chip first.
  const int64_t gathered_bytes = staged_bytes(params.span_rows * row_bytes, kVectorBytes);
  const bool contiguous = problem.logits.class_stride == 1 && problem.targets.class_stride == 1;
  if (gradient && lanes < 8 && contiguous && problem.gradient.class_stride == 1 &&
      problem.gradient.row_stride == problem.classes &&
      shared_bytes + gathered_bytes <= device_.shared_bytes_per_block) {
    params.gradient_offset = static_cast<u32>(shared_bytes);
    shared_bytes += gathered_bytes;
  }
  params.packed = gradient ? params.gradient_offset != 0 : contiguous;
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
  // Batch invariance gives a forward pass the slices of a fused one. With rows enough to fill the
  // GPU, a heavy kernel is better off taking them in turn than as a cluster.
  const bool in_turns = walk.kind == Walk::kWide && !has_gradient(context.desc) &&
                        is_heavy(context.desc) &&
                        context.rows() >= kLeastRowsInTurns * device_.multiprocessors;
  params.turns = in_turns ? walk.slices : 1;
  params.slices = FastDivisor::of(walk.slices / params.turns);
  params.rows = FastDivisor::of(static_cast<u32>(context.params.rows));
  params.slice_classes = FastDivisor::of(static_cast<u32>(slice_classes));
  params.piece_classes = FastDivisor::of(static_cast<u32>(piece_bytes / context.element()));

  const int64_t bytes_each = context.rows() * classes * context.element() / device_.multiprocessors;
  params.eager = walk.kind == Walk::kWide && bytes_each <= kMostEagerBytes;
  params.zeroes_later = walk.kind == Walk::kWide && has_gradient(context.desc) &&
                        !is_soft(context.desc) && walk.slices > 1 &&
                        bytes_each >= kLeastBytesZeroedLater;
  const bool whole_scratch = pieces > kStepsBeforeSpill || walk.slices > 1;
  params.first_slot = whole_lines(context.desc.dtype == LOSSRT_DTYPE_F64
                                      ? wide_scratch_bytes<double>(whole_scratch)
                                      : wide_scratch_bytes<float>(whole_scratch));
  params.slot_bytes = whole_lines(staged_bytes(piece_bytes));

  // A slice is kept whole if a gradient will need it again and it fits; else it streams.
  const int64_t room = resident_slice_bytes(device_) / tensors;
  // A third slot is worth 1% where misaligned rows keep a block busy longer, and else costs 0.5%.
  const bool misaligned = context.params.logits.row_stride * context.element() % kVectorBytes != 0;
  int64_t slots = misaligned && tensors == 1 && walk.lanes > 64 ? 3 : 2;
  if (has_gradient(context.desc) && walk.kind == Walk::kWide) {
    slots = slice_bytes <= room ? pieces : room / piece_bytes;
  }
  slots = std::clamp<int64_t>(slots, 1, std::min<int64_t>(pieces, kernels::kMaxSlots));
  const int64_t last_slot_bytes = slots == pieces
                                      ? staged_bytes(slice_bytes - ((pieces - 1) * piece_bytes))
                                      : params.slot_bytes;
  params.slots = static_cast<int32_t>(slots);
  params.soft_offset = whole_lines(((slots - 1) * params.slot_bytes) + last_slot_bytes);

  cuda::LaunchShape shape{static_cast<u32>(context.rows() * params.slices.divisor),
                          static_cast<u32>(walk.lanes),
                          static_cast<u32>(params.first_slot + (tensors * params.soft_offset))};
  if (walk.kind == Walk::kWide) {
    shape.cluster_blocks = params.slices.divisor;
  } else {
    params.records = records_.in<void>(context.workspace);
    params.records_per_row = walk.slices;
    params.phase = Phase::kPartial;
    context.launcher.launch(context.main(), shape, &params);
    params.phase = Phase::kFinish;
    if (!has_gradient(context.desc)) {
      params.slices = FastDivisor::of(1);
      shape.blocks = static_cast<u32>(context.rows());
    }
  }
  context.launcher.launch(context.main(), shape, &params);
  if (params.zeroes_later) {
    const int64_t blocks =
        std::min(context.rows(), device_.multiprocessors * kZeroingBlocksPerMultiprocessor);
    context.launcher.launch(Role::kSkipped, {static_cast<u32>(blocks), kernels::kInPlaceThreads},
                            &context.params);
  }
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
  const int64_t blocks = std::min(tiles, most_looping_blocks(context.desc, device_));
  context.launcher.launch(context.main(),
                          {static_cast<u32>(blocks), kStridedThreads, sizeof(SumScratch)}, &params);
  return blocks;
}

}  // namespace lossrt::plans::cross_entropy
