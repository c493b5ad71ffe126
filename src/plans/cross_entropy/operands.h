// The options, optional buffers and shard fields that plain and linear cross entropy spell alike.
#pragma once

#include <algorithm>

#include "plans/reduction.h"

namespace lossrt::plans::cross_entropy {

// Scales in this range, and their ratio, are normal numbers in f32.
constexpr double kLeastScale = 1e-18;
constexpr double kMostScale = 1e18;

constexpr int64_t kMostShards = 256;
constexpr int kRecordAlignment = 16;

// Of one row's statistics.
template <class Desc>
constexpr int64_t record_bytes(const Desc& desc) {
  return desc.dtype == LOSSRT_DTYPE_F64 ? 64 : 32;
}

// Of one index, or of one element of a soft target.
template <class Desc>
int target_bytes(const Desc& desc) {
  switch (desc.target_kind) {
    case LOSSRT_TARGET_INDEX_I64: return 8;
    case LOSSRT_TARGET_INDEX_I32: return 4;
    case LOSSRT_TARGET_INDEX_U8: return 1;
    default: return element_bytes(desc.dtype);
  }
}

// All but the extents before `classes`, the strides and the target kind.
template <class Desc>
void check_options(const Desc& desc) {
  check_reduction(desc);
  check_enum("invalid_target", desc.invalid_target, LOSSRT_INVALID_TARGET_REPORT,
             LOSSRT_INVALID_TARGET_TOP);
  check_flag("has_class_weights", desc.has_class_weights);
  check_flag("has_entropy", desc.has_entropy);
  check_flag("has_argmax", desc.has_argmax);
  check_range("classes", desc.classes, 1, INT32_MAX);
  check_number("label_smoothing", desc.label_smoothing, 0, 1);
  check_number("z_loss", desc.z_loss, 0, kMostScale);
  check_number("logit_scale", desc.logit_scale, kLeastScale, kMostScale);
  check_optional_number("softcap", desc.softcap, kLeastScale, kMostScale);
  if (desc.invalid_target == LOSSRT_INVALID_TARGET_TOP &&
      (has_gradient(desc) || desc.has_class_weights || desc.label_smoothing != 0 ||
       desc.z_loss != 0)) {
    fail(
        LOSSRT_STATUS_INCONSISTENT,
        "invalid_target is top, which needs pass forward and no class weights (has_class_weights), "
        "label_smoothing or z_loss");
  }
  check_range("shards", desc.shards, 0, kMostShards);
  if (desc.shards != 0) {
    check_range("total_classes", desc.total_classes, 1, INT32_MAX);
  } else if (desc.total_classes != 0) {
    fail(LOSSRT_STATUS_INCONSISTENT, "total_classes is {}, but shards is 0", desc.total_classes);
  }
}

inline void refuse_unsharded(const char* field, int64_t value, int64_t by_default) {
  if (value != by_default)
    fail(LOSSRT_STATUS_INCONSISTENT, "{} is {}, but shards is 0", field, value);
}

// A run's classes. Unsharded, it has them all.
struct ClassRange {
  int64_t first, count, total;
};

template <class Desc, class Args>
ClassRange bind_classes(const Desc& desc, const Args& args) {
  if (desc.shards == 0) {
    refuse_unsharded("first_class", args.first_class, 0);
    refuse_unsharded("total_classes", args.total_classes, LOSSRT_AS_PLANNED);
    const int64_t count = run_extent("classes", args.classes, desc.classes, 1);
    return {0, count, count};
  }

  const int64_t total = run_extent("total_classes", args.total_classes, desc.total_classes, 1);
  const int64_t count = run_extent("classes", args.classes, std::min(desc.classes, total));
  check_range("first_class", args.first_class, 0, total - count);
  return {args.first_class, count, total};
}

// A step reads all statistics unless it is the first, and writes its own unless it is the last.
template <class Desc, class Args>
void add_shard_buffers(Buffers& buffers, const Desc& desc, const Args& args, int64_t exchanges,
                       uint64_t exchange_bytes) {
  if (desc.shards == 0) {
    refuse_unsharded("step", args.step, 0);
    Buffers::refuse("own_statistics", args.own_statistics, "shards is 0");
    Buffers::refuse("all_statistics", args.all_statistics, "shards is 0");
    return;
  }
  check_range("step", args.step, 0, exchanges);
  const auto bytes = static_cast<int64_t>(exchange_bytes);
  const uint64_t offset = reinterpret_cast<uintptr_t>(args.own_statistics) -
                          reinterpret_cast<uintptr_t>(args.all_statistics);
  const bool writes = args.step != exchanges;
  const bool inside = args.step != 0 && writes && offset < desc.shards * exchange_bytes &&
                      offset % exchange_bytes == 0;
  if (args.step != 0) {
    buffers.add("all_statistics", args.all_statistics, desc.shards * bytes, kRecordAlignment,
                Buffers::kRequired, inside ? Buffers::kWritten : Buffers::kRead);
  }
  if (writes && !inside) {
    buffers.add("own_statistics", args.own_statistics, bytes, kRecordAlignment, Buffers::kRequired,
                Buffers::kWritten);
  }
}

// The inputs that decide which rows are kept, and what their classes weigh.
template <class Desc, class Args>
void add_weights(Buffers& buffers, const Desc& desc, const Args& args, int64_t rows,
                 int64_t total_classes) {
  const int real = element_bytes(real_dtype(desc.dtype));
  if (desc.has_class_weights) {
    buffers.add("class_weights", args.class_weights, total_classes * real, real, Buffers::kRequired,
                Buffers::kRead);
  } else {
    Buffers::refuse("class_weights", args.class_weights, "has_class_weights is 0");
  }
  buffers.add("row_weights", args.row_weights, rows * real, real, Buffers::kOptional,
              Buffers::kRead);
}

// The optional outputs, and their upstream gradients.
template <class Desc, class Args>
void add_row_outputs(Buffers& buffers, const Desc& desc, const Args& args, int64_t rows) {
  const int real = element_bytes(real_dtype(desc.dtype));
  // `refusal` is why the plan cannot use the buffer, or null.
  const auto add = [&](const char* field, const void* data, int64_t count, int element,
                       Buffers::Direction direction, const char* refusal) {
    if (data == nullptr) return;
    if (refusal != nullptr) Buffers::refuse(field, data, refusal);
    buffers.add(field, data, count * element, element, Buffers::kOptional, direction);
  };
  const char* const no_gradient = has_gradient(desc) ? nullptr : "the plan's pass is forward";
  const char* const no_loss = has_loss(desc) ? nullptr : "the plan's pass is backward";
  const auto unless = [](bool condition, const char* refusal, const char* otherwise) {
    return condition ? otherwise : refusal;
  };
  add("upstream_lse", args.upstream_lse, rows, real, Buffers::kRead, no_gradient);
  add("upstream_entropy", args.upstream_entropy, rows, real, Buffers::kRead,
      unless(desc.has_entropy, "has_entropy is 0", no_gradient));
  add("row_losses", args.row_losses, rows, real, Buffers::kWritten, no_loss);
  add("lse", args.lse, rows, real, Buffers::kWritten, no_loss);
  add("z_terms", args.z_terms, rows, real, Buffers::kWritten, no_loss);
  add("entropy", args.entropy, rows, real, Buffers::kWritten,
      unless(desc.has_entropy, "has_entropy is 0", no_loss));
  add("argmax", args.argmax, rows, sizeof(int64_t), Buffers::kWritten,
      unless(desc.has_argmax, "has_argmax is 0", no_loss));
  add("divisor", args.divisor, 1, real, Buffers::kWritten,
      unless(desc.reduction == LOSSRT_REDUCTION_MEAN, "the reduction is not mean", no_loss));
  add("invalid_count", args.invalid_count, 1, sizeof(int64_t), Buffers::kWritten, nullptr);
}

}  // namespace lossrt::plans::cross_entropy
