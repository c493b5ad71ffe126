// Runs a small case's rows many times over, to reach sizes that the oracle could not follow.
#include "repeated.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>

#include "device/driver.h"

namespace lossrt::test {
namespace {

constexpr int64_t kSampledCopies = 40;
constexpr size_t kMostSampledBytes = size_t{1} << 28;

// Fills the buffer with its first `period` bytes, by copies on the device.
void replicate(const Device& device, Buffer& buffer, size_t period) {
  const CurrentContext current(device.cuda_context());
  for (size_t filled = period; filled < buffer.size(); filled *= 2) {
    const size_t bytes = std::min(filled, buffer.size() - filled);
    if (device.is_cuda()) {
      const auto start = reinterpret_cast<CUdeviceptr>(buffer.data());
      driver().MemcpyDtoD(start + filled, start, bytes);
    } else {
      std::memcpy(buffer.data() + filled, buffer.data(), bytes);
    }
  }
}

// A tensor of the case, repeated on the device.
class Repeated {
 public:
  Repeated(const Device& device, int32_t type, const View& view, int64_t copies,
           const std::vector<double>& values)
      : type_(type),
        view_(view),
        period_(view.shape.batches * view.batch_stride * element_bytes(type)),
        buffer_(device, period_ * copies) {
    buffer_.fill(static_cast<uint8_t>(Poison::kHuge));
    if (values.empty()) return;
    std::vector<double> spread(view.shape.batches * view.batch_stride, NAN);
    for (int64_t i = 0; i < std::ssize(values); ++i) spread[position(i)] = values[i];
    buffer_.upload(encode(type, spread));
    replicate(device, buffer_, period_);
  }

  void* data() const { return buffer_.data(); }
  size_t period() const { return period_; }

  // A single copy stands for all.
  std::string bytes(int64_t copy) const {
    std::string bytes(period_, 0);
    buffer_.download(std::as_writable_bytes(std::span(bytes)), copy * period_ % buffer_.size());
    return bytes;
  }

  std::vector<double> values(int64_t copy) const {
    const std::string stored = bytes(copy);
    const std::vector<double> spread = decode(type_, std::as_bytes(std::span(stored)));
    std::vector<double> values(view_.shape.elements());
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = spread[position(i)];
    return values;
  }

 private:
  int64_t position(int64_t index) const {
    const int64_t row = index / view_.shape.columns;
    return row / view_.shape.rows * view_.batch_stride + row % view_.shape.rows * view_.row_stride +
           index % view_.shape.columns * view_.column_stride;
  }

  int32_t type_;
  View view_;
  size_t period_;
  Buffer buffer_;
};

}  // namespace

Outputs check_repeated(const Device& device, Case test, int64_t copies) {
  Case big = test;
  if (test.descriptor.integer("layout") == LOSSRT_LAYOUT_CLASSES_MIDDLE) {
    big.shape.batches *= copies;
  } else {
    (test.family->is_over_rows() || test.shape.rows > 1 ? big.shape.rows : big.shape.columns) *=
        copies;
  }
  const Plan plan = plan_for(device, big);
  round_to_storage(test, plan);
  const bool reduced = test.descriptor.integer("reduction") != LOSSRT_REDUCTION_NONE;
  Record args = arguments_of(big);
  args.set("gradient_scale_value", reduced ? copies : 1);

  std::list<Repeated> inputs;
  std::map<std::string, Repeated> written;
  size_t period = 0;
  for (const lossrt_operand& operand : operands_of(plan, args.data())) {
    if (operand.usage != LOSSRT_OPERAND_REQUIRED) continue;
    const Operand& row = *test.family->find(operand.name);
    Repeated tensor(device, operand.element_type, test.view_of(row),
                    test.axes_of(row) == Axes::kOne ? 1 : copies, test[row.name]);
    args.point(row.name, tensor.data());
    period = std::max(period, tensor.period());
    if (operand.written != 0) {
      written.emplace(row.name, std::move(tensor));
    } else {
      inputs.push_back(std::move(tensor));
    }
  }
  Buffer workspace(device, info_of(plan).workspace_bytes);
  workspace.fill(static_cast<uint8_t>(Poison::kNan));
  const Stream stream(device);
  require_ok(
      test.family->calls.run(plan.get(), args, workspace.data(), workspace.size(), stream.get()));
  stream.synchronize();

  Outputs outputs;
  ErrorRecord errors;
  std::string judged;
  const auto steps = std::clamp<int64_t>(kMostSampledBytes / period, 2, kSampledCopies);
  for (int64_t step = 0; step <= steps; ++step) {
    const int64_t copy = (copies - 1) * step / steps;
    // Bits that have passed need no second look.
    std::string bytes;
    for (const auto& [name, tensor] : written) bytes += tensor.bytes(copy);
    if (bytes == judged) continue;
    judged = bytes;
    for (const auto& [name, tensor] : written) outputs[name] = tensor.values(copy);
    try {
      judge(test, outputs, guarantee_of(plan), errors);
    } catch (const std::runtime_error& error) {
      fail("{}, copy {}: {}; {}", info_of(plan).sku, copy, error.what(), describe(big));
    }
  }
  return outputs;
}

}  // namespace lossrt::test
