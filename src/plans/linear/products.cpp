// The launches of the small steps, and of products by cuBLASLt.
#include "plans/linear/products.h"

#include "kernels/products/kept_kernels.h"

namespace lossrt::plans::linear {
namespace {

using namespace kernels::products;

cuda::LaunchShape row_shape(const RowParams& params) {
  return {static_cast<uint32_t>(row_blocks(params.rows)), kRowThreads, kernels::kBlockSumBytes};
}

}  // namespace

void RowLaunches::Code::load(const Loader& loader, const Layer& layer) {
  const int32_t dtype = layer.dtype;
  loader.load(convert, {"linear", "convert"}, dtype);
  loader.load(survey, {"linear", "survey"}, dtype);
  loader.load(upstream, {"linear", "upstream"}, dtype);
  loader.load(total, {"linear", "total"}, dtype);
  if (!layer.skips_rows) return;
  loader.load(count_kept, {"linear", "count_kept"}, dtype);
  loader.load(pack_kept, {"linear", "pack_kept"}, dtype);
  loader.load(unpack_kept, {"linear", "unpack_kept"}, dtype);
  loader.load(pull_rows, {"linear", "pull_rows"}, dtype);
}

void CublasLtProducts::multiply(const Product& product) const {
  const std::span bytes(scratch.in<std::byte>(call.workspace), call.workspace ? scratch.count : 0);
  if (queue.multiply(library, product, bytes)) return;

  // Adding to rows that hold the bias rounds no more often.
  convert({{const_cast<void*>(product.bias), 1, product.out.columns, 0, product.out.dtype},
           product.out});
  multiply({product.left, product.right, product.out, true});
}

void RowLaunches::convert(const ConvertParams& params) const {
  if (params.packs() == 0) return;
  const int64_t turns = ceil_div(params.packs(), params.packs_per_turn());
  const auto blocks = static_cast<uint32_t>(std::min<int64_t>(turns, INT32_MAX));
  queue.launch(code.convert, {blocks, kConvertThreads}, params);
}

void RowLaunches::write_upstreams() const {
  RowParams params = call.row_params;
  if (params.loss.divisor.source == kernels::Divisor::Source::kWeights ||
      call.layer.scales_gradient()) {
    params.surveys = call.per_row.surveys.in<Survey>(call.workspace);
    params.survey_count = static_cast<int32_t>(row_blocks(params.rows));
    queue.launch(code.survey, row_shape(params), params);
  }
  queue.launch(code.upstream, row_shape(params), params);
}

void RowLaunches::write_loss() const {
  RowParams params = call.row_params;
  params.loss.totals = call.per_row.summation.totals(call.workspace);
  if (params.rows != 0) queue.launch(code.total, row_shape(params), params);
  if (call.layer.has_scalar_loss) {
    call.per_row.summation.launch(queue, call.workspace, row_blocks(params.rows), call.run.output);
  }
}

void RowLaunches::pack_kept() const {
  const cuda::LaunchShape shape{static_cast<uint32_t>(counting_blocks(call.kept.rows)),
                                kRowThreads};
  queue.launch(code.count_kept, shape, call.kept);
  queue.launch(code.pack_kept, shape, call.kept);
}

void RowLaunches::pull_rows(const PullParams& params) const {
  const auto blocks = static_cast<uint32_t>(ceil_div<int64_t>(params.to.rows, kRowWarps));
  queue.launch(code.pull_rows, {blocks, kRowThreads}, params);
}

void RowLaunches::unpack_kept() const {
  queue.launch(code.unpack_kept, {static_cast<uint32_t>(row_blocks(call.kept.rows)), kRowThreads},
               call.kept);
}

}  // namespace lossrt::plans::linear
