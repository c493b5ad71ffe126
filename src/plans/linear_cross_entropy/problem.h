// A linear cross entropy's descriptor and arguments: their checks, and their form as matrices.
#pragma once

#include "kernels/linear/rows.h"
#include "lossrt.h"
#include "plans/buffers.h"
#include "plans/reduction.h"

namespace lossrt::plans::linear_cross_entropy {

using Desc = lossrt_linear_cross_entropy_desc;
using Args = lossrt_linear_cross_entropy_args;
using kernels::Matrix;
using kernels::Range;

Desc default_desc();
Args default_args();

void check(const Desc& desc);

// The same loss, of logits that are given.
lossrt_cross_entropy_desc without_layer(const Desc& desc);

inline int32_t logits_dtype(const Desc& desc) {
  return desc.logits_type == LOSSRT_VALUE_TYPE_INPUT ? desc.dtype : real_dtype(desc.dtype);
}

inline int32_t gradient_dtype(const Desc& desc, int32_t kind) {
  return kind == LOSSRT_GRADIENT_INPUT ? desc.dtype : real_dtype(desc.dtype);
}

// See kernels::linear::kScalesGradient.
inline bool scales_gradient(const Desc& desc) {
  return has_gradient(desc) && desc.dtype == LOSSRT_DTYPE_F16;
}

// One call, for either back end. The matrices have the run's extents.
struct Run {
  Args args;
  Matrix hidden, weight, bias;  // the bias is one row
  Matrix hidden_gradient, weight_gradient, bias_gradient;
  kernels::linear::RowParams rows;  // without its workspace
  kernels::ScalarOutput output;     // if the loss is a scalar
};

// Checks the extents and strides and, if `buffers` is given, the pointers, except for the shards'.
Run bind(const Desc& desc, const Args& args, Buffers* buffers);

}  // namespace lossrt::plans::linear_cross_entropy
