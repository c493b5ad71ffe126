// The rules for strides.
#include "plans/core/layout.h"

#include "error.h"

namespace lossrt::plans {
namespace {

void check_distinct(const Layout& layout, const Layout::Names& names) {
  if (layout.bytes == 0 || layout.batches == 1) return;
  const int64_t batch_span = ((layout.lines - 1) * layout.line_stride) + layout.width;
  const bool batches_inside =
      layout.batch_stride >= layout.width &&
      layout.line_stride >= ((layout.batches - 1) * layout.batch_stride) + layout.width;
  if (layout.batch_stride < batch_span && !batches_inside) {
    fail(LOSSRT_STATUS_OVERLAPPING_BUFFERS,
         "{} is {}, so {} overlaps itself; a batch spans {} elements", names.batch_stride,
         layout.batch_stride, names.tensor, batch_span);
  }
}

}  // namespace

Layout Layout::resolved(const Names& names) const {
  Layout result = *this;
  if (line_stride == 0) result.line_stride = width;
  check_range(names.line_stride, result.line_stride, width);
  const int64_t dense_batch = checked_product(names.tensor, lines, result.line_stride);
  if (batch_stride == 0) result.batch_stride = dense_batch;
  check_range(names.batch_stride, result.batch_stride, 0);

  result.bytes = 0;
  if (batches == 0 || lines == 0 || width == 0) return result;
  const int64_t last_batch = checked_product(names.tensor, batches - 1, result.batch_stride);
  const int64_t elements =
      checked_sum(names.tensor, last_batch, dense_batch - result.line_stride + width);
  result.bytes = checked_product(names.tensor, elements, element_bytes(type));
  // Kernels form strides in bytes even where there is only one line or batch.
  checked_product(names.tensor, result.batch_stride, element_bytes(type));
  checked_product(names.tensor, result.line_stride, element_bytes(type));
  return result;
}

Layout Layout::resolved_for_writing(const Names& names, bool zeroes_padding) const {
  Layout result = resolved(names);
  Layout written = result;
  if (zeroes_padding) {
    written.width = written.line_stride;
    written = written.resolved(names);
  }
  check_distinct(written, names);
  result.bytes = written.bytes;
  return result;
}

kernels::Region Layout::padding(void* data) const {
  if (data == nullptr) return {};
  return {static_cast<kernels::u8*>(data) + (width * element_bytes(type)),
          batches,
          lines,
          line_stride - width,
          batch_stride,
          line_stride};
}

}  // namespace lossrt::plans
