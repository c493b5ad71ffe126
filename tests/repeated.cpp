// Runs a small case's rows many times over, to reach sizes that the oracle could not follow.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>

#include "device/driver.h"
#include "fixture.h"

namespace lossrt::test {
namespace {

constexpr int64_t kSampledCopies = 40;
constexpr size_t kMostSampledBytes = size_t{1} << 28;

// An operand of the case, repeated on the device.
struct Repeated {
  Repeated(const Device& device, int32_t of_type, const View& of_copy, int64_t copies,
           const std::vector<double>& values)
      : type(of_type),
        view(of_copy),
        period(view.shape.batches * view.batch_stride * element_bytes(type)),
        buffer(device, period * copies) {
    buffer.fill(static_cast<uint8_t>(Poison::kHuge));
    if (values.empty()) return;
    std::vector<double> spread(view.shape.batches * view.batch_stride, NAN);
    for (int64_t i = 0; i < std::ssize(values); ++i) spread[view.position(i)] = values[i];
    buffer.upload(encode(type, spread));
    const CurrentContext current(device.cuda_context());
    const auto start = reinterpret_cast<CUdeviceptr>(buffer.data());
    for (size_t filled = period; filled < buffer.size(); filled *= 2) {
      const size_t bytes = std::min(filled, buffer.size() - filled);
      if (!device.is_cuda()) std::memcpy(buffer.data() + filled, buffer.data(), bytes);
      if (device.is_cuda()) LOSSRT_CUDA(cuMemcpyDtoD, 3020)(start + filled, start, bytes);
    }
  }

  // A single copy stands for all.
  std::vector<double> values(int64_t copy) const {
    std::vector<std::byte> bytes(period);
    buffer.download(bytes, copy * period % buffer.size());
    const std::vector<double> spread = decode(type, bytes);
    std::vector<double> dense(view.shape.elements());
    for (int64_t i = 0; i < std::ssize(dense); ++i) dense[i] = spread[view.position(i)];
    return dense;
  }

  int32_t type;
  View view;
  size_t period;
  Buffer buffer;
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
    args.point(row.name, tensor.buffer.data());
    period = std::max(period, tensor.period);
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
  const auto steps = std::clamp<int64_t>(kMostSampledBytes / period, 2, kSampledCopies);
  for (int64_t step = 0; step <= steps; ++step) {
    const int64_t copy = (copies - 1) * step / steps;
    Outputs sampled;
    for (const auto& [name, tensor] : written) sampled[name] = tensor.values(copy);
    if (sampled == outputs) continue;  // what has passed needs no second look
    outputs = std::move(sampled);
    SCOPED_TRACE(formatted("copy {} of {}", copy, copies));
    EXPECT_NO_THROW(
        in_context_of(big, plan, [&] { judge(test, outputs, guarantee_of(plan), errors); }));
  }
  return outputs;
}

}  // namespace lossrt::test
