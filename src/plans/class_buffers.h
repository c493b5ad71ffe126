// The operands that plain and linear cross entropy share: the optional ones, and the shards'.
#pragma once

#include "plans/reduction.h"

namespace lossrt::plans {

// `classes` is the length of the class weights.
template <class Desc, class Args>
void add_optional_buffers(Buffers& buffers, const Desc& desc, const Args& args, int64_t rows,
                          int64_t classes) {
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

  if (desc.has_class_weights) {
    buffers.add("class_weights", args.class_weights, classes * real, real, Buffers::kRequired,
                Buffers::kRead);
  } else {
    Buffers::refuse("class_weights", args.class_weights, "has_class_weights is 0");
  }
  add("row_weights", args.row_weights, rows, real, Buffers::kRead, nullptr);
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

// Checks where a run's `classes` lie among all classes, and returns how many those are.
template <class Desc, class Args>
int64_t run_total_classes(const Desc& desc, const Args& args, int64_t classes) {
  if (desc.shards == 0) {
    if (args.first_class != 0 || args.total_classes != LOSSRT_AS_PLANNED) {
      fail(LOSSRT_STATUS_INCONSISTENT, "first_class is {} and total_classes {}, but shards is 0",
           args.first_class, args.total_classes);
    }
    return classes;
  }
  const int64_t total = run_extent("total_classes", args.total_classes, desc.total_classes, 1);
  check_range("classes", classes, 0, total);
  check_range("first_class", args.first_class, 0, total - classes);
  return total;
}

// A step reads all statistics unless it is the first, and writes its own unless it is the last.
template <class Desc, class Args>
void add_shard_buffers(Buffers& buffers, const Desc& desc, const Args& args, int64_t exchanges,
                       uint64_t exchange_bytes) {
  if (desc.shards == 0) {
    if (args.step != 0) fail(LOSSRT_STATUS_INCONSISTENT, "step is {}, but shards is 0", args.step);
    Buffers::refuse("own_statistics", args.own_statistics, "shards is 0");
    Buffers::refuse("all_statistics", args.all_statistics, "shards is 0");
    return;
  }
  constexpr int kAlignment = 16;
  check_range("step", args.step, 0, exchanges);
  const auto bytes = static_cast<int64_t>(exchange_bytes);
  const uint64_t offset = reinterpret_cast<uintptr_t>(args.own_statistics) -
                          reinterpret_cast<uintptr_t>(args.all_statistics);
  const bool writes = args.step != exchanges;
  const bool inside = args.step != 0 && writes && offset < desc.shards * exchange_bytes &&
                      offset % exchange_bytes == 0;
  if (args.step != 0) {
    buffers.add("all_statistics", args.all_statistics, desc.shards * bytes, kAlignment,
                Buffers::kRequired, inside ? Buffers::kWritten : Buffers::kRead);
  }
  if (writes && !inside) {
    buffers.add("own_statistics", args.own_statistics, bytes, kAlignment, Buffers::kRequired,
                Buffers::kWritten);
  }
}

}  // namespace lossrt::plans
