// The two back ends of a linear cross entropy.
#include "plans/linear_cross_entropy/engine.h"

#include "host/linear.h"
#include "host/product.h"
#include "kernels/linear/row_kernels.h"

namespace lossrt::plans::linear_cross_entropy {
namespace {

using namespace kernels::linear;
using kernels::Product;
using kernels::ScalarOutput;

cuda::LaunchShape row_shape(const RowParams& params) {
  return {static_cast<uint32_t>(row_blocks(params.rows)), kRowThreads, kernels::kBlockSumBytes};
}

std::string describe(const Product& product) {
  const auto name = [](const Matrix& matrix) {
    return dtype_name(static_cast<int32_t>(matrix.dtype));
  };
  return text("cuBLASLt: {} [{}, {}] {} {} [{}, {}] x [{}, {}]\n", name(product.out),
              product.out.rows, product.out.columns, product.accumulate ? "+=" : "=",
              name(product.left.matrix), product.out.rows, product.terms(), product.terms(),
              product.out.columns);
}

}  // namespace

void HostEngine::multiply(const Product& product) { host::multiply(product); }

void HostEngine::convert(const ConvertParams& params) { host::convert(dtype_, params); }

void HostEngine::write_upstreams(const RowParams& params) { host::write_upstreams(dtype_, params); }

void HostEngine::write_loss(const RowParams& params, const ScalarOutput* output) {
  const kernels::Total total = host::finish_rows(dtype_, params);
  if (output != nullptr) output->write(total);
}

std::vector<KernelName> GpuEngine::kernels() {
  return {{Role::kMain, "linear", "convert"},
          {Role::kCount, "linear", "survey"},
          {Role::kUpstream, "linear", "upstream"},
          {Role::kTotal, "linear", "total"},
          kFinishKernel};
}

void GpuEngine::multiply(const Product& product) {
  if (outlet_.description != nullptr) {
    *outlet_.description += describe(product);
    return;
  }
  const std::span scratch(tiling_.for_products.in<std::byte>(workspace_),
                          tiling_.for_products.count);
  if (cublaslt_.multiply(product, scratch, static_cast<CUstream>(outlet_.stream))) return;

  // Adding to rows that hold the bias rounds no more often.
  convert({{const_cast<void*>(product.bias), 1, product.out.columns, 0, product.out.dtype},
           product.out});
  multiply({product.left, product.right, product.out, true});
}

void GpuEngine::convert(const ConvertParams& params) {
  if (params.packs() == 0) return;
  const int64_t runs = ceil_div(params.packs(), params.packs_per_run());
  const auto blocks = static_cast<uint32_t>(std::min<int64_t>(runs, INT32_MAX));
  launcher_.launch(Role::kMain, {blocks, kConvertThreads}, &params);
}

void GpuEngine::write_upstreams(const RowParams& params) {
  RowParams surveyed = params;
  if (params.loss.divisor.source == kernels::Divisor::Source::kWeights ||
      tiling_.scalars.count != 0) {
    surveyed.surveys = tiling_.surveys.in<Survey>(workspace_);
    surveyed.survey_count = static_cast<int32_t>(row_blocks(params.rows));
    launcher_.launch(Role::kCount, row_shape(params), &surveyed);
  }
  launcher_.launch(Role::kUpstream, row_shape(params), &surveyed);
}

void GpuEngine::write_loss(const RowParams& params, const ScalarOutput* output) {
  RowParams summed = params;
  summed.loss.totals = tiling_.summation.totals(workspace_);
  if (params.rows != 0) launcher_.launch(Role::kTotal, row_shape(params), &summed);
  if (output != nullptr) {
    tiling_.summation.launch(launcher_, workspace_, row_blocks(params.rows), *output);
  }
}

}  // namespace lossrt::plans::linear_cross_entropy
