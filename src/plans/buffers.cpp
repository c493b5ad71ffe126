// Stride, alignment and overlap rules.
#include "plans/buffers.h"

#include "error.h"
#include "plans/fields.h"

namespace lossrt::plans {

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
  result.bytes = checked_product(names.tensor, elements, element_bytes);
  // Kernels form strides in bytes even where there is only one line or batch.
  checked_product(names.tensor, result.batch_stride, element_bytes);
  checked_product(names.tensor, result.line_stride, element_bytes);
  return result;
}

Layout Layout::with_padding(const Names& names) const {
  Layout padded = *this;
  padded.width = line_stride;
  return padded.resolved(names);
}

kernels::Region Layout::padding(void* data) const {
  if (data == nullptr) return {};
  return {static_cast<kernels::u8*>(data) + (width * element_bytes),
          batches,
          lines,
          line_stride - width,
          batch_stride,
          line_stride};
}

void Layout::check_distinct(const Names& names) const {
  if (bytes == 0 || batches == 1) return;
  const bool batches_outside = batch_stride >= ((lines - 1) * line_stride) + width;
  const bool batches_inside =
      batch_stride >= width && line_stride >= ((batches - 1) * batch_stride) + width;
  if (!batches_outside && !batches_inside) {
    fail(LOSSRT_STATUS_OVERLAPPING_BUFFERS,
         "{} is {}, so {} overlaps itself; a batch spans {} elements", names.batch_stride,
         batch_stride, names.tensor, ((lines - 1) * line_stride) + width);
  }
}

void Buffers::add(const char* field, const void* data, int64_t bytes, int alignment, Need need,
                  Direction direction) {
  if (bytes == 0) return;
  if (data == nullptr) {
    if (need == kRequired)
      fail(LOSSRT_STATUS_NULL_POINTER, "{} is null; this plan needs it", field);
    return;
  }
  const auto begin = reinterpret_cast<uintptr_t>(data);
  if ((begin & (alignment - 1)) != 0) {
    fail(LOSSRT_STATUS_MISALIGNED_POINTER, "{} is {:#x}; it must be aligned to {} bytes", field,
         begin, alignment);
  }
  if (begin + bytes < begin) {
    fail(LOSSRT_STATUS_SIZE_OVERFLOW, "{} is {:#x}; its {} bytes overflow the address space", field,
         begin, bytes);
  }
  ranges_.at(count_++) = {field, begin, begin + bytes, direction};
}

void Buffers::refuse(const char* field, const void* data, const char* reason) {
  if (data != nullptr) fail(LOSSRT_STATUS_INCONSISTENT, "{} must be null, as {}", field, reason);
}

void Buffers::add_input_and_gradient(const char* field, const void* input,
                                     const Layout& input_layout, const void* gradient,
                                     const Layout* gradient_layout) {
  const int alignment = input_layout.element_bytes;
  add(field, input, input_layout.bytes, alignment, kRequired, kRead);
  if (gradient_layout == nullptr) {
    refuse("gradient", gradient, "the plan's pass is forward");
    return;
  }
  // In place, the gradient's range covers the input's and stands for both.
  if (input_layout.bytes != 0 && gradient == input &&
      input_layout.same_addresses(*gradient_layout)) {
    --count_;
  }
  add("gradient", gradient, gradient_layout->bytes, alignment, kRequired, kWritten);
}

void Buffers::check_overlaps() const {
  for (size_t i = 0; i < count_; ++i) {
    for (size_t j = 0; j < i; ++j) {
      const Range& a = ranges_[i];
      const Range& b = ranges_[j];
      if ((a.direction == kWritten || b.direction == kWritten) && a.begin < b.end &&
          b.begin < a.end) {
        fail(LOSSRT_STATUS_OVERLAPPING_BUFFERS,
             "{} [{:#x}, {:#x}) overlaps {} [{:#x}, {:#x}); only a gradient may share memory, with "
             "its input, at the same address and strides",
             a.field, a.begin, a.end, b.field, b.begin, b.end);
      }
    }
  }
}

}  // namespace lossrt::plans
