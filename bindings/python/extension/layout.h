// Folds the axes of arrays with any strides into the ABI's three. It knows no framework, nor
// Python.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lossrt::python {

using Extents = std::vector<int64_t>;

Extents contiguous_strides(const Extents& shape);

// An array with a value for each of the input's elements, rows or columns.
struct Layout {
  enum class Span { kElements, kRows, kColumns };
  // What the ABI can repeat by a flag, without a copy.
  enum class Broadcast { kNothing, kOneValue, kOneRow };

  Span span = Span::kElements;
  Broadcast broadcast = Broadcast::kNothing;
  bool takes_strides = false;  // else the ABI needs it dense
  // For each of the input's axes. An array of rows has 0 for the class axis.
  Extents strides;
};

// How an array is given to the ABI.
struct Placement {
  bool fits = false;  // else it needs a dense copy
  bool is_broadcast = false;
  std::array<int64_t, 3> strides{};  // of batches, rows and classes; 0 means dense
};

// The ways in which a family sees its input.
struct FoldingRules {
  // Counts from the end if negative. Without one, the innermost axes are the columns.
  std::optional<int64_t> class_axis;
  bool has_batches = false;
  bool has_classes_middle = false;
  bool keeps_row_order = false;  // rows are numbered as in a contiguous input, in one batch
};

// The input's axes in their order in memory, cut into three levels: batches, lines, and the
// contiguous elements of a line.
class Folding {
 public:
  // The one that copies the fewest elements. The first array is the input.
  Folding(const FoldingRules& rules, const Extents& shape, std::span<const Layout* const> arrays);

  int64_t batches() const { return extent(0); }
  int64_t rows() const { return class_axis_ && is_empty_ ? 0 : extent(3 - class_level_); }
  int64_t width() const { return class_axis_ ? shape_[*class_axis_] : is_empty_ ? 0 : extent(2); }
  bool has_classes_middle() const { return class_level_ == 1; }

  Placement place(const Layout& array) const;

  // For each of the input's axes, those of a dense copy. Its extent is 1 where the array repeats.
  Extents stored_shape(const Layout& array) const;
  Extents dense_strides(const Extents& stored_shape) const;

 private:
  using Levels = std::array<bool, 3>;

  std::span<const size_t> axes(size_t level) const;
  int64_t extent(size_t level) const;
  bool repeats(const Layout& array, size_t level) const;
  Levels stored_levels(const Layout& array) const;
  int64_t copied_elements(std::span<const Layout* const> arrays) const;

  Extents shape_;
  std::optional<size_t> class_axis_;
  bool is_empty_ = false;         // whatever the classes
  std::vector<size_t> order_;     // the axes longer than 1, the outermost first
  std::array<size_t, 4> cuts_{};  // where in that order each level begins, and the last ends
  size_t class_level_ = 2;
};

// For a rank of at least 1. An axis beyond the last means the last, as a lone row has its classes.
inline size_t resolve_axis(int64_t axis, size_t rank) {
  return axis < 0 ? rank + axis : std::min<size_t>(axis, rank - 1);
}

}  // namespace lossrt::python
