// Runs a small case's rows many times over, to reach sizes that the oracle could not follow.
#include "repeated.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "check/judge.h"
#include "device/driver.h"
#include "device/elements.h"

namespace lossrt::test {
namespace {

constexpr int64_t kSampledCopies = 40;
constexpr size_t kMostSampledBytes = size_t{1} << 28;

// A tensor of the case, repeated on the device.
class Repeated {
 public:
  Repeated(const tools::Device& device, int32_t dtype, const View& view, int64_t copies,
           const std::vector<double>& values = {})
      : dtype_(dtype),
        view_(view),
        period_(view.shape.batches * view.batch_stride * tools::element_bytes(dtype)),
        buffer_(device, period_ * copies) {
    buffer_.fill(static_cast<uint8_t>(Poison::kHuge));
    if (values.empty()) return;
    std::vector<double> spread(view.shape.batches * view.batch_stride, NAN);
    for (int64_t i = 0; i < std::ssize(values); ++i) spread[position(i)] = values[i];
    buffer_.upload(tools::encode(dtype, spread));
    replicate(device, buffer_, period_);
  }

  [[nodiscard]] void* data() const { return buffer_.data(); }
  [[nodiscard]] size_t period() const { return period_; }

  [[nodiscard]] std::string bytes(int64_t copy) const {
    std::string bytes(period_, 0);
    buffer_.download(std::as_writable_bytes(std::span(bytes)), copy * period_);
    return bytes;
  }

  [[nodiscard]] std::vector<double> values(int64_t copy) const {
    const std::string stored = bytes(copy);
    const std::vector<double> spread = tools::decode(dtype_, std::as_bytes(std::span(stored)));
    std::vector<double> values(view_.shape.elements());
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = spread[position(i)];
    return values;
  }

 private:
  [[nodiscard]] int64_t position(int64_t index) const {
    const int64_t row = index / view_.shape.columns;
    return row / view_.shape.rows * view_.batch_stride + row % view_.shape.rows * view_.row_stride +
           index % view_.shape.columns * view_.column_stride;
  }

  int32_t dtype_;
  View view_;
  size_t period_;
  tools::Buffer buffer_;
};

View dense(int64_t count) { return {.shape = {1, 1, count}, .batch_stride = count}; }

// Runs `big`, whose inputs are already in `args`, and judges samples of it against `test`.
template <typename AnyCase>
Outputs run_and_sample(const tools::Device& device, const AnyCase& test, const AnyCase& big,
                       auto args, int64_t losses_per_copy, int64_t copies) {
  const int32_t dtype = test.options.dtype;
  const bool reduced = test.options.reduction != LOSSRT_REDUCTION_NONE;
  const Repeated gradient(device, dtype, views_of(test).gradient, copies);
  const Repeated loss(device, tools::real_dtype(dtype), dense(reduced ? 1 : losses_per_copy),
                      reduced ? 1 : copies);
  const bool has_gradient = test.options.pass != LOSSRT_PASS_FORWARD;
  if (has_gradient) args.gradient = gradient.data();
  args.loss = loss.data();
  args.gradient_scale_value = reduced ? static_cast<double>(copies) : 1;

  const tools::Plan plan = plan_for(device, big);
  tools::Buffer workspace(device, tools::info_of(plan).workspace_bytes);
  workspace.fill(static_cast<uint8_t>(Poison::kNan));
  const tools::Stream stream(device);
  tools::require_ok(tools::Calls<typename AnyCase::Desc>::run(plan.get(), &args, workspace.data(),
                                                              workspace.size(), stream.get()));
  stream.synchronize();

  Outputs outputs;
  ErrorRecord errors;
  std::string judged;
  const int64_t steps = std::clamp<int64_t>(
      static_cast<int64_t>(kMostSampledBytes / gradient.period()), 2, kSampledCopies);
  for (int64_t step = 0; step <= steps; ++step) {
    const int64_t copy = (copies - 1) * step / steps;
    const int64_t loss_copy = reduced ? 0 : copy;
    // Bits that have passed need no second look.
    const std::string bytes = gradient.bytes(copy) + loss.bytes(loss_copy);
    if (bytes == judged) continue;
    judged = bytes;
    if (has_gradient) outputs.gradient = gradient.values(copy);
    outputs.loss = loss.values(loss_copy);
    try {
      judge(test, outputs, tools::guarantee_of(plan), errors);
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(std::string(tools::info_of(plan).sku) + ", copy " +
                               std::to_string(copy) + ": " + error.what() + "; " + describe(big));
    }
  }
  return outputs;
}

template <typename AnyCase>
AnyCase enlarged(AnyCase test, int64_t Shape::* axis, int64_t copies) {
  test.shape.*axis *= copies;
  return test;
}

}  // namespace

void replicate(const tools::Device& device, tools::Buffer& buffer, size_t period) {
  const tools::CurrentContext current(device.cuda_context());
  for (size_t filled = period; filled < buffer.size(); filled *= 2) {
    const size_t bytes = std::min(filled, buffer.size() - filled);
    if (device.is_cuda()) {
      const auto start = reinterpret_cast<CUdeviceptr>(buffer.data());
      tools::driver().MemcpyDtoD(start + filled, start, bytes);
    } else {
      std::memcpy(buffer.data() + filled, buffer.data(), bytes);
    }
  }
}

Outputs check_repeated(const tools::Device& device, CrossEntropyCase test, int64_t copies) {
  round_to_storage(test);
  const bool middle = test.options.layout == LOSSRT_LAYOUT_CLASSES_MIDDLE;
  const auto big = enlarged(test, middle ? &Shape::batches : &Shape::rows, copies);
  const Repeated logits(device, test.options.dtype, views_of(test).input, copies, test.input);
  const auto indices = std::as_bytes(std::span(test.indices));
  tools::Buffer targets(device, indices.size() * copies);
  targets.upload(indices);
  replicate(device, targets, indices.size());

  auto args = arguments_of(big);
  args.logits = logits.data();
  args.targets = targets.data();
  return run_and_sample(device, test, big, args, test.shape.all_rows(), copies);
}

Outputs check_repeated(const tools::Device& device, DivergenceCase test, int64_t copies) {
  round_to_storage(test);
  const auto big = enlarged(test, &Shape::rows, copies);
  const Repeated logits(device, test.options.dtype, views_of(test).input, copies, test.input);
  const Repeated teacher(device, test.options.dtype, views_of(test).targets, copies, test.targets);

  auto args = arguments_of(big);
  args.logits = logits.data();
  args.teacher = teacher.data();
  return run_and_sample(device, test, big, args, test.shape.all_rows(), copies);
}

Outputs check_repeated(const tools::Device& device, PointwiseCase test, int64_t copies) {
  round_to_storage(test);
  const auto big = enlarged(test, test.shape.rows == 1 ? &Shape::columns : &Shape::rows, copies);
  const Repeated input(device, test.options.dtype, views_of(test).input, copies, test.input);
  const Repeated targets(device, test.options.dtype, views_of(test).targets, copies, test.targets);

  auto args = arguments_of(big);
  args.input = input.data();
  args.targets = targets.data();
  return run_and_sample(device, test, big, args, test.shape.elements(), copies);
}

}  // namespace lossrt::test
