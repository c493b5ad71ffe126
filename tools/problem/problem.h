// One description for every loss, as flags and workload files give it, and its descriptors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "device/handles.h"
#include "problem/losses.h"

namespace lossrt::tools {

using Descriptor = std::variant<lossrt_cross_entropy_desc, lossrt_linear_cross_entropy_desc,
                                lossrt_pointwise_desc, lossrt_divergence_desc>;

// The input is [rows, classes, inner], or [rows, inner, classes] if channels_last. An option that
// is not given keeps the library's default.
struct Problem {
  int32_t loss = LOSSRT_LOSS_CROSS_ENTROPY;
  int32_t dtype = LOSSRT_DTYPE_F32;
  int32_t reduction = LOSSRT_REDUCTION_MEAN;
  int32_t empty_mean = LOSSRT_EMPTY_MEAN_NAN;
  int64_t rows = 1;
  int64_t classes = 1;
  int64_t inner = 1;
  std::optional<double> normalizer;

  bool channels_last = false;
  int32_t target_kind = LOSSRT_TARGET_INDEX_I64;
  int32_t invalid_target = LOSSRT_INVALID_TARGET_REPORT;
  int64_t ignore_index = -100;
  double label_smoothing = 0;
  double z_loss = 0;
  double softcap = 0;
  double logit_scale = 1;
  bool has_class_weights = false;
  bool has_entropy = false;
  bool has_argmax = false;
  int64_t shards = 0;
  int64_t total_classes = 0;

  int64_t features = 0;
  bool has_bias = false;
  std::optional<int32_t> logits_type, hidden_gradient, weight_gradient, bias_gradient;

  std::optional<double> beta, delta, alpha, gamma, temperature;
  bool has_weights = false;
  bool has_pos_weights = false;
  bool has_targets_gradient = false;
  bool has_row_mask = false;

  [[nodiscard]] bool is_pointwise() const { return tools::is_pointwise(loss); }
  [[nodiscard]] bool is_divergence() const { return tools::is_divergence(loss); }
  [[nodiscard]] bool has_index_targets() const {
    return kCrossEntropies.holds(loss) && target_kind != LOSSRT_TARGET_SOFT;
  }
  // The distance between a row's classes, in elements.
  [[nodiscard]] int64_t class_stride() const { return channels_last ? 1 : inner; }
  // Throws std::invalid_argument where the count is absurd, so other products of extents are safe.
  [[nodiscard]] int64_t elements() const;
  // How many losses there are before reduction.
  [[nodiscard]] int64_t terms() const { return is_pointwise() ? elements() : rows * inner; }

  [[nodiscard]] Descriptor descriptor(int32_t pass) const;
};

struct Preference {
  std::optional<int64_t> max_workspace_bytes;
  std::string sku;
  bool batch_invariant = false;
  bool allow_compile = false;

  [[nodiscard]] Preference pinning(std::string name) const;
  // Points into this object.
  [[nodiscard]] lossrt_preference view() const;
};

Plan select_plan(lossrt_context context, const Problem& problem, int32_t pass,
                 const Preference& preference);
std::vector<const char*> candidates(lossrt_context context, const Problem& problem, int32_t pass,
                                    const Preference& preference);

}  // namespace lossrt::tools
