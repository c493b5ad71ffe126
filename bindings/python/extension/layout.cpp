// Chooses a folding, and places arrays in it.
#include "layout.h"

#include <algorithm>
#include <limits>

namespace lossrt::python {
namespace {

using Span = Layout::Span;
using Broadcast = Layout::Broadcast;

constexpr int64_t kImpossible = std::numeric_limits<int64_t>::max();

// A repeated axis has no place in memory, so it keeps its own.
void sort_by_stride(std::vector<size_t>& axes, const Extents& strides) {
  for (size_t i = 0; i < axes.size(); ++i) {
    for (size_t j = i + 1; j < axes.size() && strides[axes[i]] != 0; ++j) {
      if (strides[axes[j]] > strides[axes[i]]) std::swap(axes[i], axes[j]);
    }
  }
}

}  // namespace

Extents contiguous_strides(const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Folding::Folding(const FoldingRules& rules, const Extents& shape,
                 std::span<const Layout* const> arrays)
    : shape_(shape) {
  if (rules.class_axis) class_axis_ = resolve_axis(*rules.class_axis, shape.size());
  order_.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) order_.push_back(axis);
    if (shape[axis] == 0 && axis != class_axis_) is_empty_ = true;
  }
  if (is_empty_) order_.clear();
  if (!rules.keeps_row_order) sort_by_stride(order_, arrays[0]->strides);

  const size_t count = order_.size();
  size_t classes = std::ranges::find(order_, class_axis_) - order_.begin();
  if (classes + 1 < count) {
    if (rules.has_classes_middle) {
      class_level_ = 1;
      cuts_ = {0, classes, classes + 1, count};
      return;
    }
    std::ranges::sort(order_);
    classes = count - 1;
  }

  // Of equally good cuts, the first has the longest lines and the fewest batches.
  const size_t last_width_cut = class_axis_ ? classes : std::max<size_t>(count, 1) - 1;
  const bool has_batches = rules.has_batches && !rules.keeps_row_order;
  int64_t least = kImpossible;
  auto best = cuts_;
  for (size_t width = class_axis_ ? classes : 0; width <= last_width_cut && least > 0; ++width) {
    for (size_t lines = 0; lines <= (has_batches ? width : 0) && least > 0; ++lines) {
      cuts_ = {0, lines, width, count};
      if (const int64_t copied = copied_elements(arrays); copied < least) {
        least = copied;
        best = cuts_;
      }
    }
  }
  cuts_ = best;
}

std::span<const size_t> Folding::axes(size_t level) const {
  return std::span(order_).subspan(cuts_[level], cuts_[level + 1] - cuts_[level]);
}

int64_t Folding::extent(size_t level) const {
  int64_t product = 1;
  for (const size_t axis : axes(level)) product *= shape_[axis];
  return product;
}

bool Folding::repeats(const Layout& array, size_t level) const {
  return std::ranges::all_of(axes(level), [&](size_t axis) { return array.strides[axis] == 0; });
}

Folding::Levels Folding::stored_levels(const Layout& array) const {
  const bool is_one_row = array.broadcast != Broadcast::kNothing && !is_empty_ &&
                          repeats(array, 0) && repeats(array, 1);
  if (array.broadcast == Broadcast::kOneValue && is_one_row && repeats(array, 2)) return {};
  if (array.span == Span::kColumns ||
      (array.broadcast == Broadcast::kOneRow && is_one_row && rows() > 1)) {
    return {false, false, true};
  }
  Levels levels{true, true, true};
  levels[class_level_] = array.span != Span::kRows;
  return levels;
}

Placement Folding::place(const Layout& array) const {
  if (is_empty_ || (width() == 0 && array.span != Span::kRows)) return {.fits = true};
  const Levels stored = stored_levels(array);
  const bool is_broadcast =
      array.broadcast == Broadcast::kOneValue ? stored == Levels{} : !stored[0];
  const Placement copy{.is_broadcast = is_broadcast};

  std::array<int64_t, 3> strides{};
  int64_t spanned = 1;  // by the levels within
  for (size_t level = 3; level-- > 0;) {
    if (!stored[level] || axes(level).empty()) continue;
    const int64_t stride = array.strides[axes(level).back()];
    int64_t end = stride;
    for (auto axis = axes(level).rbegin(); axis != axes(level).rend(); ++axis) {
      if (array.strides[*axis] != end) return copy;
      end *= shape_[*axis];
    }
    // Lines are contiguous and never overlap. Only the values of rows may lie anywhere.
    const bool is_free = array.takes_strides && (level < 2 || array.span == Span::kRows);
    if (is_free ? stride < (array.span == Span::kRows ? 1 : spanned) : stride != spanned) {
      return copy;
    }
    strides[level] = stride;
    spanned += end - stride;
  }
  if (has_classes_middle()) std::swap(strides[1], strides[2]);
  return {true, is_broadcast, strides};
}

int64_t Folding::copied_elements(std::span<const Layout* const> arrays) const {
  int64_t total = 0;
  for (const Layout* array : arrays) {
    if (array->span == Span::kColumns && !repeats(*array, 1)) return kImpossible;
    if (place(*array).fits) continue;
    // The input counts twice, since a copy of it cannot be overwritten for the caller.
    int64_t elements = array == arrays[0] ? 2 : 1;
    for (const int64_t each : stored_shape(*array)) elements *= each;
    total += elements;
  }
  return total;
}

Extents Folding::stored_shape(const Layout& array) const {
  Extents shape = shape_;
  if (array.span == Span::kRows) shape[*class_axis_] = 1;
  const Levels stored = stored_levels(array);
  for (size_t level = 0; level < 3; ++level) {
    for (const size_t axis : axes(level)) shape[axis] = stored[level] ? shape[axis] : 1;
  }
  return shape;
}

Extents Folding::dense_strides(const Extents& stored_shape) const {
  Extents strides = contiguous_strides(stored_shape);
  int64_t step = 1;
  for (auto axis = order_.rbegin(); axis != order_.rend(); ++axis) {
    strides[*axis] = step;
    step *= stored_shape[*axis];
  }
  return strides;
}

}  // namespace lossrt::python
