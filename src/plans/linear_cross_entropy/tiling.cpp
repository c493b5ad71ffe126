// Carves a linear cross entropy's workspace.
#include "plans/linear_cross_entropy/tiling.h"

#include "kernels/linear/row_kernels.h"
#include "plans/cross_entropy/operands.h"

namespace lossrt::plans::linear_cross_entropy {
namespace {

constexpr int64_t kLineBytes = 128;

// NVIDIA recommends 32 MiB from Hopper on. A small plan has better uses for its cap.
constexpr int64_t kMostBytesForProducts = 32 << 20;
constexpr int64_t kLogitBytesPerByteForProducts = 16;

}  // namespace

int64_t row_blocks(int64_t rows) {
  using namespace kernels::linear;
  return std::min<int64_t>(ceil_div<int64_t>(rows, kRowThreads), kMostRowBlocks);
}

Tiling::Tiling(const Desc& desc, bool on_host, const Choice& choice)
    : rows(desc.rows, choice.rows), classes(desc.classes, choice.classes) {
  const int64_t real = element_bytes(real_dtype(desc.dtype));
  const int64_t logit = element_bytes(logits_dtype(desc));
  logits_stride = round_up(classes.size, kLineBytes / logit);
  exchange_bytes = rows.size * cross_entropy::record_bytes(desc);

  WorkspaceCarver carver(cuda::kProductAlignment);
  const auto take_if = [&](bool needed, int64_t count, int64_t bytes) {
    return carver.take(needed ? count : 0, bytes);
  };
  logits = carver.take(rows.size * logits_stride, logit);
  bias = take_if(desc.has_bias, desc.classes, logit);
  statistics = take_if(desc.shards == 0 && classes.count() > 1, exchange_bytes, 1);

  const auto take_sum = [&](int32_t kind, bool has_parts, int64_t count) {
    return take_if(has_parts && gradient_dtype(desc, kind) != real_dtype(desc.dtype), count, real);
  };
  hidden_sum =
      take_sum(desc.hidden_gradient_kind, classes.count() > 1 || odd_classes(classes.size) != 0,
               rows.size * desc.features);
  sums_in_place = desc.weight_gradient_row_stride <= desc.features;
  // Enough for any class count up to the descriptor's.
  const int64_t summed_rows =
      sums_in_place ? std::min(desc.classes, (desc.classes / 2) + (2 * kLeadRows)) : desc.classes;
  weight_sum = take_sum(desc.weight_gradient_kind, rows.count() > 1, summed_rows * desc.features);
  bias_sum = take_sum(desc.bias_gradient_kind, rows.count() > 1, desc.classes);

  const int64_t share = logits.count * logit / kLogitBytesPerByteForProducts;
  for_products = take_if(!on_host, std::min(share, kMostBytesForProducts), 1);

  const int64_t blocks = on_host ? 0 : row_blocks(desc.rows);
  const bool scales = scales_gradient(desc);
  surveys = take_if(has_gradient(desc), blocks, sizeof(kernels::linear::Survey));
  scalars = take_if(scales, 1, sizeof(kernels::Product::Scalars<float>));
  row_upstream = take_if(has_gradient(desc), desc.rows, real);
  upstream_lse = take_if(scales, desc.rows, real);
  upstream_entropy = take_if(scales && desc.has_entropy, desc.rows, real);
  ones = take_if(desc.bias_gradient_kind != LOSSRT_GRADIENT_NONE, desc.rows,
                 element_bytes(desc.dtype));
  row_losses = take_if(has_loss(desc), desc.rows, real);
  if (has_scalar_loss(desc)) summation = Summation(carver, blocks);
  workspace_bytes = carver.bytes() + (cuda::kProductAlignment - kWorkspaceAlignment);
}

}  // namespace lossrt::plans::linear_cross_entropy
