// A cross entropy's descriptor and arguments: their checks, and their form as kernel parameters.
#pragma once

#include "kernels/cross_entropy/params.h"
#include "lossrt.h"
#include "plans/buffers.h"

namespace lossrt::plans::cross_entropy {

using Desc = lossrt_cross_entropy_desc;
using Args = lossrt_cross_entropy_args;

Desc default_desc();
Args default_args();

void check(const Desc& desc);

inline bool is_soft(const Desc& desc) { return desc.target_kind == LOSSRT_TARGET_SOFT; }

// The kernels::cross_entropy::Feature bits that the descriptor needs.
uint32_t features_of(const Desc& desc);

// Whether a gradient has to wait for the weights of all rows to be added up.
bool counts_first(const Desc& desc);

// One run, for either back end.
struct Run {
  kernels::cross_entropy::Params params;
  kernels::ScalarOutput output;  // if the loss is a scalar
  kernels::Region padding;       // empty unless it is to be zeroed
};

// Checks the extents and strides and, if `buffers` is given, the pointers.
Run bind(const Desc& desc, const Args& args, Buffers* buffers);

}  // namespace lossrt::plans::cross_entropy
