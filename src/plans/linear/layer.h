// A loss from hidden states as its schedule sees it: the linear layer, and little of the loss.
#pragma once

#include "kernels/products/kept_rows.h"
#include "kernels/products/row_factors.h"
#include "plans/core/fields.h"

namespace lossrt::plans::linear {

using kernels::Matrix;
using kernels::Range;

// At the descriptor's extents.
struct Layer {
  int64_t rows;  // that enter the products: slots, if dropped rows are skipped
  int64_t features, classes;
  int64_t given_rows;
  bool skips_rows;
  int32_t dtype;
  int32_t logits_dtype;
  bool has_bias;
  int32_t hidden_gradient, weight_gradient, bias_gradient;  // lossrt_gradient_kind
  bool has_dense_weight_gradient;
  bool sums_weight_narrowly;  // its 16-bit gradient takes the sum over chunks of rows itself

  bool has_loss;
  bool has_scalar_loss;
  bool has_entropy;
  bool is_sharded;
  int64_t record_bytes;  // of one row's statistics

  bool has_gradient() const {
    return (hidden_gradient | weight_gradient | bias_gradient) != LOSSRT_GRADIENT_NONE;
  }
  // See kernels::products::kScalesGradient.
  bool scales_gradient() const { return has_gradient() && dtype == LOSSRT_DTYPE_F16; }
  int32_t real() const { return real_dtype(dtype); }
  int32_t gradient_dtype(int32_t kind) const {
    return kind == LOSSRT_GRADIENT_INPUT ? dtype : real();
  }
};

// One call, for either back end. The matrices have the run's extents.
struct Run {
  Matrix hidden, weight, bias;  // the bias is one row
  Matrix hidden_gradient, weight_gradient, bias_gradient;
  kernels::products::RowParams rows;   // without its workspace
  kernels::ScalarOutput output;        // if the loss is a scalar
  kernels::products::KeptParams kept;  // without its workspace and columns
  // Of a shard.
  int64_t step;
  int64_t first_class;
  void* own_statistics;
  const void* all_statistics;
};

}  // namespace lossrt::plans::linear
