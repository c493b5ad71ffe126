// Each family's buffers. The values never change, since recorded hashes depend on them.
#include "skus/sample.h"

#include "../../src/hash.h"
#include "device/elements.h"

namespace lossrt::test {
namespace {

using tools::element_bytes;
using tools::initialised;
using tools::require_ok;

template <class Desc>
constexpr bool kIsRescale = std::is_same_v<Desc, lossrt_rescale_desc>;

bool has_loss(const auto& desc) { return desc.pass != LOSSRT_PASS_BACKWARD; }
bool has_gradient(const auto& desc) { return desc.pass != LOSSRT_PASS_FORWARD; }

}  // namespace

Sample::Sample(const tools::Device& device, const std::string& sku)
    : device_(device), sku_(sku), desc_(problem_for(sku)) {}

tools::Plan Sample::select(lossrt_context context, bool pinned) const {
  auto preference = initialised(lossrt_preference_init);
  preference.sku = pinned ? sku_.c_str() : nullptr;
  const auto select_for = [&]<class Desc>(const Desc& desc) {
    if constexpr (kIsRescale<Desc>) {
      lossrt_plan plan = nullptr;
      require_ok(lossrt_rescale_select(context, &desc, &plan));
      return tools::Plan(plan);
    } else {
      return tools::select_plan(context, desc, &preference);
    }
  };
  return std::visit(select_for, desc_);
}

std::vector<const char*> Sample::candidates() const {
  const auto list = [&]<class Desc>(const Desc& desc) {
    if constexpr (kIsRescale<Desc>) {
      return std::vector{tools::info_of(select(device_.context())).sku};
    } else {
      return tools::candidates(device_.context(), desc);
    }
  };
  return std::visit(list, desc_);
}

uint64_t Sample::run(const tools::Plan& plan, lossrt_stream stream,
                     const std::function<void()>& wait) {
  state_ = 0;
  inputs_.clear();
  outputs_.clear();
  const lossrt_plan_info info = tools::info_of(plan);
  const tools::Buffer workspace(device_, info.workspace_bytes);
  const auto run_steps = [&]<class Desc>(const Desc& desc) {
    auto args = args_for(desc);
    if (wait) wait();
    if constexpr (kIsRescale<Desc>) {
      require_ok(lossrt_rescale_run(plan.get(), &args, stream));
    } else {
      for (int64_t step = 0; step <= info.exchanges; ++step) {
        if constexpr (requires { args.step; }) args.step = step;
        require_ok(
            tools::Calls<Desc>::run(plan.get(), &args, workspace.data(), workspace.size(), stream));
      }
    }
  };
  std::visit(run_steps, desc_);
  if (wait) wait();
  Hash hash;
  for (const tools::Buffer& buffer : outputs_) {
    const std::vector<std::byte> bytes = buffer.download();
    hash.add({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  return hash.value();
}

void* Sample::keep(std::span<const std::byte> bytes) {
  return inputs_.emplace_back(device_, bytes).data();
}

void* Sample::input(int32_t dtype, int64_t count, double least, double range) {
  std::vector<double> values(count);
  for (double& value : values) {
    state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
    value = least + (range * static_cast<double>(state_ >> 11) * 0x1p-53);
  }
  return keep(tools::encode(dtype, values));
}

const void* Sample::indices(int64_t rows, int64_t classes) {
  std::vector<int64_t> values(rows);
  for (int64_t row = 0; row < rows; ++row)
    values[row] = row == 1 ? -100 : (row + 1) * 7919 % classes;
  return keep(std::as_bytes(std::span(values)));
}

void* Sample::output(size_t bytes) {
  tools::Buffer& buffer = outputs_.emplace_back(device_, bytes);
  buffer.fill(0x3c);
  return buffer.data();
}

lossrt_cross_entropy_args Sample::args_for(const lossrt_cross_entropy_desc& desc) {
  const int64_t count = desc.rows * desc.classes;
  auto args = initialised(lossrt_cross_entropy_args_init);
  args.logits = input(desc.dtype, count);
  args.targets = desc.target_kind == LOSSRT_TARGET_SOFT ? input(desc.dtype, count, 0, 0.01)
                                                        : indices(desc.rows, desc.classes);
  if (has_loss(desc)) args.loss = output(8);
  if (has_loss(desc) && desc.has_entropy != 0) {
    args.entropy = output(desc.rows * 8);
    args.argmax = static_cast<int64_t*>(output(desc.rows * 8));
  }
  if (has_gradient(desc)) args.gradient = output(count * element_bytes(desc.dtype));
  if (desc.shards != 0) {
    args.all_statistics = args.own_statistics = keep(std::vector<std::byte>(desc.rows * 64));
  }
  return args;
}

lossrt_linear_cross_entropy_args Sample::args_for(const lossrt_linear_cross_entropy_desc& desc) {
  auto args = initialised(lossrt_linear_cross_entropy_args_init);
  args.hidden = input(desc.dtype, desc.rows * desc.features, -1, 2);
  args.weight = input(desc.dtype, desc.classes * desc.features, -1, 2);
  args.bias = input(desc.dtype, desc.classes);
  args.targets = indices(desc.rows, desc.classes);
  if (has_loss(desc)) args.loss = output(8);
  if (has_gradient(desc)) {
    const size_t row_bytes = desc.features * element_bytes(desc.dtype);
    args.hidden_gradient = output(desc.rows * row_bytes);
    args.weight_gradient = output(desc.classes * row_bytes);
    args.bias_gradient = output(desc.classes * element_bytes(desc.dtype));
  }
  return args;
}

lossrt_pointwise_args Sample::args_for(const lossrt_pointwise_desc& desc) {
  auto args = initialised(lossrt_pointwise_args_init);
  args.input = input(desc.dtype, desc.columns);
  args.targets = input(desc.dtype, desc.columns, 0, 1);
  if (has_loss(desc)) args.loss = output(8);
  if (has_gradient(desc)) args.gradient = output(desc.columns * element_bytes(desc.dtype));
  return args;
}

lossrt_divergence_args Sample::args_for(const lossrt_divergence_desc& desc) {
  const int64_t count = desc.rows * desc.classes;
  auto args = initialised(lossrt_divergence_args_init);
  args.logits = input(desc.dtype, count);
  args.teacher = input(desc.dtype, count);
  std::vector mask(desc.rows, std::byte{1});
  mask.at(1) = std::byte{0};
  args.row_mask = static_cast<const uint8_t*>(keep(mask));
  if (has_loss(desc)) args.loss = output(8);
  if (has_gradient(desc)) args.gradient = output(count * element_bytes(desc.dtype));
  return args;
}

lossrt_rescale_args Sample::args_for(const lossrt_rescale_desc& desc) {
  auto args = initialised(lossrt_rescale_args_init);
  args.columns = 1003;
  args.gradient = output(args.columns * element_bytes(desc.dtype));
  args.upstream = input(tools::real_dtype(desc.dtype), 1);
  return args;
}

}  // namespace lossrt::test
