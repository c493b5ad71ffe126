// Spans, slots and grids for short rows.
#include <algorithm>
#include <bit>

#include "plans/rows/geometry.h"

namespace lossrt::plans::rows {
namespace {

using namespace kernels::rows;
using kernels::FastDivisor;
using kernels::kLineBytes;
using kernels::kVectorBytes;
using kernels::staged_bytes;
using kernels::u32;

constexpr int64_t kMostRowsPerTeam = 32;  // their losses are added in the arithmetic type
constexpr int64_t kMostTilesPerLane = 8;  // it has no spill to f64

// Where `rows` rows of the tensor lie in a slot. A row has `width` elements of `element` bytes.
SpanLayout span_layout(const Tensor& tensor, int64_t width, int64_t element, int64_t rows,
                       bool is_written = false) {
  const bool lines_are_rows = tensor.class_stride == 1;
  const int64_t lines = lines_are_rows ? rows : width;
  const int64_t line_bytes = (lines_are_rows ? width : rows) * element;
  const int64_t stride = (lines_are_rows ? tensor.row_stride : tensor.class_stride) * element;
  // Lines come in one copy, padding and all, if they are as close as separate copies would put
  // them. Those keep each line's misalignment, and must not share a unit.
  int64_t unit = !is_written && line_bytes >= 4 * kLineBytes ? kLineBytes : kVectorBytes;
  const int64_t least_pitch = line_bytes + unit - 1;
  const int64_t apart = least_pitch + ((stride - least_pitch) & (unit - 1));
  const bool one_copy = lines_are_rows && (is_written ? stride == line_bytes : stride <= apart);
  if (one_copy && !is_written) unit = kLineBytes;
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

const char* narrow_limit(const RowShape& shape, const cuda::Properties& device, const Walk& walk) {
  const int64_t row_bytes = shape.row_bytes();
  if (row_bytes > kMostTilesPerLane * kTileBytes * walk.lanes ||
      (walk.lanes == 1 && shape.classes > kMostClassesPerThread)) {
    return "rows are too long for its lanes";
  }
  const int64_t least_span_rows = kSpanThreads / walk.lanes;
  // One slot of rows at their worst pitch, with their targets.
  if ((least_span_rows * (row_bytes + (row_bytes / 2) + (4 * kVectorBytes))) + 2048 >
      device.shared_bytes_per_block) {
    return "rows are too long for shared memory";
  }
  const int64_t spans =
      tiles_in(shape.rows, least_span_rows, overlapping_rows(shape, least_span_rows, 1));
  return shape.batches * spans > kMostBlocks ? "too many rows for its grid" : nullptr;
}

NarrowLaunch narrow_launch(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                           const Problem& problem, const Tensor& given_targets) {
  const Tuning::Narrow& tuning = tuning_for(device).narrow;
  const int lanes = walk.lanes;
  const int64_t row_bytes = problem.classes * shape.element_bytes;
  const int64_t target_width = shape.is_paired() ? problem.classes : 1;
  SpanGeometry params{};
  params.bulk = !walk.async;
  params.lanes_log2 = std::countr_zero<u32>(lanes);
  const auto lay_out = [&](int64_t rows, const Tensor& targets, int64_t target_bytes) {
    params.span_rows = static_cast<int32_t>(rows);
    params.logits = span_layout(problem.logits, problem.classes, shape.element_bytes, rows);
    params.targets = span_layout(targets, target_width, target_bytes, rows);
    params.slot_bytes = params.logits.bytes + params.targets.bytes;
  };

  // Each team takes the same number of rows from a span; fewer if that leaves the GPU idle.
  const int64_t teams = kSpanThreads / lanes;
  lay_out(teams, given_targets, shape.is_paired() ? shape.element_bytes : shape.index_bytes);
  const bool gradient = shape.has_gradient;
  // Lone threads have the most overhead to spread, but a gradient needs room beside the span.
  const int64_t span_bytes = lanes == 1 && (!gradient || row_bytes <= 8)
                                 ? tuning.lone_thread_span_bytes
                                 : tuning.span_bytes;
  const bool has_room = shape.classes_middle && shape.row_bytes() <= tuning.thread_middle_bytes;
  const int64_t for_long_lines =
      has_room ? tuning.least_line_bytes / (teams * shape.element_bytes) : 0;
  const int64_t rows_per_team =
      std::min({std::max(span_bytes / params.slot_bytes, for_long_lines), kMostRowsPerTeam,
                problem.batches * problem.rows /
                    (teams * tuning.least_spans_each * device.multiprocessors)});
  params.first_slot = whole_lines(sizeof(SpanScratch));

  // A few lanes cannot fill a sector by themselves, so their gradient is gathered on chip first.
  const bool contiguous = problem.logits.class_stride == 1 && problem.targets.class_stride == 1;
  const bool dense = contiguous && problem.gradient.class_stride == 1 &&
                     problem.gradient.row_stride == problem.classes;
  const bool gathers = gradient && (lanes == 1 || (lanes < 8 && dense));
  for (int64_t rows = teams * std::max<int64_t>(rows_per_team, 1);; rows /= 2) {
    lay_out(rows, problem.targets, problem.target_bytes);
    if (!gathers) break;
    params.gradient =
        span_layout(problem.gradient, problem.classes, shape.element_bytes, rows, true);
    params.gradient_offset = params.first_slot + params.slot_bytes;
    if (int64_t{params.gradient_offset} + params.gradient.bytes <= device.shared_bytes_per_block)
      break;
  }
  params.packed = gradient ? dense : contiguous;
  const int64_t overlap = overlapping_rows(shape, params.span_rows, problem.rows);
  params.span_step = static_cast<int32_t>(params.span_rows - overlap);
  params.overlaps = overlap != 0 && !params.packed && problem.gradient.data != problem.logits.data;
  params.spans_per_batch =
      FastDivisor::of(static_cast<u32>(tiles_in(problem.rows, params.span_rows, overlap)));

  const int64_t spans = problem.batches * params.spans_per_batch.divisor;
  const int64_t blocks = std::min(spans, most_looping_blocks(shape, device));
  if (spans > blocks) {
    params.looping_blocks = static_cast<u32>(blocks / 2);
    params.looped_spans = static_cast<u32>(spans - (blocks - params.looping_blocks));
  }

  const bool prefetches = !gradient && lanes > 1 && spans > blocks &&
                          params.slot_bytes <= tuning.most_second_slot_bytes;
  params.slots = prefetches ? 2 : 1;
  const int64_t shared_bytes =
      params.first_slot + (int64_t{params.slots} * params.slot_bytes) + params.gradient.bytes;
  return {params, {static_cast<u32>(blocks), kSpanThreads, static_cast<u32>(shared_bytes)}};
}

}  // namespace lossrt::plans::rows
