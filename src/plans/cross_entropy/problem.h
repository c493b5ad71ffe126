// A cross entropy's descriptor and arguments: their checks, and their form as kernel parameters.
#pragma once

#include "kernels/cross_entropy/record.h"
#include "lossrt.h"
#include "plans/cross_entropy/operands.h"
#include "plans/walks/schedule.h"

namespace lossrt::plans::cross_entropy {

using Desc = lossrt_cross_entropy_desc;
using Args = lossrt_cross_entropy_args;

Desc default_desc();
Args default_args();

void check(const Desc& desc);

inline bool is_soft(const Desc& desc) { return desc.target_kind == LOSSRT_TARGET_SOFT; }

// The kernels::cross_entropy::Feature bits that the descriptor needs.
uint32_t features_of(const Desc& desc);

// What a shard gives the one all-gather.
inline int64_t exchange_bytes(const Desc& desc) {
  return desc.shards != 0 ? desc.batches * desc.rows * record_bytes(desc) : 0;
}

struct Run : walks::Run<kernels::cross_entropy::Params> {
  // Of a shard.
  int64_t step;
  kernels::cross_entropy::Exchange exchange;
};

// Checks the extents and strides and, if `buffers` is given, the pointers.
Run bind(const Desc& desc, const Args& args, Buffers* buffers);

}  // namespace lossrt::plans::cross_entropy
