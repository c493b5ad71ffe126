// One run of a loss as plain data: its options, shape, placement in memory and values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "device/handles.h"

namespace lossrt::check {

// The columns of logits are their classes. A pointwise loss has one batch.
struct Shape {
  int64_t batches = 0;
  int64_t rows = 0;
  int64_t columns = 0;

  [[nodiscard]] int64_t all_rows() const { return batches * rows; }
  [[nodiscard]] int64_t elements() const { return all_rows() * columns; }
};

enum class Family : uint8_t { kCrossEntropy, kSharded, kDivergence, kPointwise };

inline constexpr Family kFamilies[] = {Family::kCrossEntropy, Family::kSharded, Family::kDivergence,
                                       Family::kPointwise};

// All in elements.
struct Placement {
  int64_t misalignment = 0;  // past a 16-byte boundary
  int64_t padding = 0;       // after the contiguous axis
  int64_t batch_padding = 0;
};

struct Preference {
  std::string sku{};
  uint64_t max_workspace_bytes = std::numeric_limits<uint64_t>::max();
  bool batch_invariant = false;
  bool allow_compile = false;

  // Valid while this lives.
  [[nodiscard]] lossrt_preference to_abi() const;
};

// Values are dense in [batches, rows, columns] order, whatever the layout. An empty optional
// operand is not passed.
struct Case {
  Shape shape{.batches = 1};
  Shape surplus;  // by how much the descriptor's extents exceed the run's
  Preference preference;

  Placement input_at;
  Placement targets_at;
  Placement gradient_at;
  int64_t misalignment = 0;      // of every other buffer
  bool planned_strides = false;  // the descriptor holds the strides, not the run's arguments
  bool in_place = false;
  bool zero_padding = false;
  bool broadcast_upstream = false;

  std::vector<double> input;
  std::vector<double> targets;
  std::vector<double> upstream;
  std::vector<double> prior_loss;  // if given, the loss is accumulated into it
  std::optional<double> normalizer;
  bool normalizer_in_memory = false;
  std::optional<double> gradient_scale;  // in memory
  double gradient_scale_value = 1;
};

// In `options`, the extents, the strides and the has_ flags that follow from the operands are
// left for descriptor_of to fill in.
struct CrossEntropyCase : Case {
  using Desc = lossrt_cross_entropy_desc;
  Desc options = tools::initialised(lossrt_cross_entropy_desc_init);

  std::vector<int64_t> indices;
  std::vector<double> class_weights;
  std::vector<double> row_weights;
  std::vector<double> upstream_lse;
  std::vector<double> upstream_entropy;

  // Outputs to ask for, where the pass and the options offer them.
  struct Wanted {
    bool row_losses = true;
    bool lse = true;
    bool entropy = true;
    bool z_terms = true;
    bool argmax = true;
    bool divisor = true;
    bool invalid_count = true;
  } wanted;

  // If options.shards is not 0, the case is one step of one shard: see check_sharded.
  struct Shard {
    int64_t step = 0;
    int64_t first_class = 0;
    int64_t total_classes = LOSSRT_AS_PLANNED;
    bool accumulate = false;
    std::vector<std::byte> statistics{};  // before the run: its own in step 0, and all in step 1
  } shard;

  [[nodiscard]] bool is_soft() const { return options.target_kind == LOSSRT_TARGET_SOFT; }
};

// The input is the student's logits, and the targets are the teacher's.
struct DivergenceCase : Case {
  using Desc = lossrt_divergence_desc;
  Desc options = tools::initialised(lossrt_divergence_desc_init);

  std::vector<int64_t> row_mask;
  std::vector<double> row_weights;

  struct Wanted {
    bool row_losses = true;
    bool divisor = true;
  } wanted;
};

struct PointwiseCase : Case {
  using Desc = lossrt_pointwise_desc;
  Desc options = tools::initialised(lossrt_pointwise_desc_init);

  Placement weights_at;
  Placement targets_gradient_at;
  bool targets_in_place = false;
  bool broadcast_weights = false;
  bool broadcast_pos_weights = false;

  std::vector<double> weights;
  std::vector<double> pos_weights;
};

// What a run wrote, widened and dense. What it was not asked for is empty.
struct Outputs {
  std::vector<double> loss;
  std::vector<double> gradient;
  std::vector<double> targets_gradient;
  std::vector<double> zeroed_padding;
  std::vector<double> row_losses;
  std::vector<double> lse;
  std::vector<double> entropy;
  std::vector<double> z_terms;
  std::vector<double> divisor;
  std::vector<int64_t> argmax;
  std::optional<int64_t> invalid_count;
  std::vector<std::byte> statistics;
};

// A shape with strides, in elements.
struct View {
  Shape shape;
  int64_t batch_stride = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  [[nodiscard]] int64_t span() const;
};

struct Views {
  View input;
  View targets;
  View gradient;
  View weights{};  // this and the next are for a pointwise loss
  View targets_gradient{};
};

Views views_of(const CrossEntropyCase& test);
Views views_of(const DivergenceCase& test);
Views views_of(const PointwiseCase& test);

lossrt_cross_entropy_desc descriptor_of(const CrossEntropyCase& test);
lossrt_divergence_desc descriptor_of(const DivergenceCase& test);
lossrt_pointwise_desc descriptor_of(const PointwiseCase& test);

// The run's extents, strides, flags and host scalars; every pointer is null.
lossrt_cross_entropy_args arguments_of(const CrossEntropyCase& test);
lossrt_divergence_args arguments_of(const DivergenceCase& test);
lossrt_pointwise_args arguments_of(const PointwiseCase& test);

int32_t weights_dtype_of(const PointwiseCase& test);

// Replaces each value with the one that its buffer will hold.
void round_to_storage(CrossEntropyCase& test);
void round_to_storage(DivergenceCase& test);
void round_to_storage(PointwiseCase& test);

// One line for a failure's report.
std::string describe(const CrossEntropyCase& test);
std::string describe(const DivergenceCase& test);
std::string describe(const PointwiseCase& test);

}  // namespace lossrt::check
