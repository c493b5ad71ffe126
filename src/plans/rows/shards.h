// The fields and operands of a run whose classes may be sharded.
#pragma once

#include <algorithm>

#include "error.h"
#include "plans/core/family.h"

namespace lossrt::plans::rows {

constexpr int64_t kMostShards = 256;

template <class Desc>
void check_shards(const Desc& desc) {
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
void list_shard_operands(const Desc& desc, const Args& args, const Needs& needs,
                         Operands& operands) {
  const bool sharded = desc.shards != 0;
  sharded ? check_range("step", args.step, 0, needs.exchanges)
          : refuse_unsharded("step", args.step, 0);
  const auto bytes = static_cast<int64_t>(needs.exchange_bytes);
  const Operand& all = operands
                           .input(LOSSRT_FIELD(all_statistics),
                                  Layout::dense(LOSSRT_ELEMENT_BYTES, desc.shards * bytes))
                           .only_if(sharded, "shards is 0")
                           .ignored_if(sharded && args.step == 0);
  Operand& own =
      operands.output(LOSSRT_FIELD(own_statistics), Layout::dense(LOSSRT_ELEMENT_BYTES, bytes))
          .only_if(sharded, "shards is 0")
          .ignored_if(sharded && args.step == needs.exchanges);
  const uint64_t offset =
      reinterpret_cast<uintptr_t>(own.data) - reinterpret_cast<uintptr_t>(all.data);
  if (offset < static_cast<uint64_t>(all.layout.bytes) && offset % bytes == 0)
    own.shares_with = &all;
}

}  // namespace lossrt::plans::rows
