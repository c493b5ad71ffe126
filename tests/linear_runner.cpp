// Staging, the ranks' exchange, and the comparison with the oracle.
#include "linear_runner.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <sstream>

#include "check/format.h"
#include "device/elements.h"

namespace lossrt::test {
namespace {

// Each rank has its own copy of all statistics. Every other one writes straight into that.
void run_in_steps(const tools::Device& device, std::list<LinearRank>& ranks,
                  const lossrt_plan_info& info, const tools::Stream& stream) {
  const size_t bytes = info.exchange_bytes;
  std::vector<std::byte> gathered(ranks.size() * bytes);
  std::vector<tools::Buffer> buffers;
  const auto own_offset = [&](size_t i) { return i % 2 == 0 ? i * bytes : gathered.size(); };
  for (LinearRank& rank : ranks) {
    const size_t offset = own_offset(buffers.size());
    buffers.emplace_back(device, gathered.size() + bytes).fill(0xff);
    rank.args.all_statistics = buffers.back().data();
    rank.args.own_statistics = buffers.back().data() + offset;
  }
  for (int64_t step = 0; step <= info.exchanges; ++step) {
    for (size_t i = 0; LinearRank& rank : ranks) {
      rank.args.step = step;
      tools::require_ok(rank.run(stream.get()));
      buffers[i].download(std::span(gathered).subspan(i * bytes, bytes), own_offset(i));
      ++i;
    }
    for (tools::Buffer& buffer : buffers) buffer.upload(gathered);
  }
}

bool same_bits(const std::vector<double>& a, const std::vector<double>& b) {
  return std::ranges::equal(std::as_bytes(std::span(a)), std::as_bytes(std::span(b)));
}

}  // namespace

LinearRank::LinearRank(const tools::Device& device, const LinearCase& test, const tools::Plan& plan,
                       int64_t first, int64_t count)
    : arena(device),
      args(test.args),
      workspace_bytes(tools::info_of(plan).workspace_bytes),
      test_(test),
      plan_(plan.get()),
      first_(first),
      count_(count) {
  args.rows = test.rows;
  args.classes = count;
  args.first_class = first;
  if (test.desc.shards != 0) args.total_classes = test.classes;
  stage_inputs();
  stage_outputs();
  // Aligned to no more than the plan asks for.
  const auto alignment = static_cast<int64_t>(tools::info_of(plan).workspace_alignment);
  const auto bytes = static_cast<int64_t>(workspace_bytes);
  Tensor space = arena.place("workspace", {{1, 1, alignment + bytes}}, 1, 0, Poison::kNan);
  space.offset += alignment;
  space.view.shape.columns = bytes;
  workspace = space.address + alignment;
  outputs_.push_back({space, -1});
  arena.upload();
}

Tensor LinearRank::place(const char* name, int64_t rows, int64_t columns, int64_t stride,
                         size_t bytes) {
  const View view =
      stride == 0 ? View{{1, 1, rows * columns}} : View{{1, rows, columns}, 0, stride};
  return arena.place(name, view, bytes, test_.misalignment, Poison::kNan);
}

const void* LinearRank::input(const char* name, int32_t dtype, std::span<const double> values,
                              int64_t columns, int64_t stride) {
  const Tensor tensor =
      place(name, std::ssize(values) / columns, columns, stride, tools::element_bytes(dtype));
  arena.write(tensor, tools::encode(dtype, values));
  return tensor.address;
}

void* LinearRank::output(const char* name, int32_t dtype, bool accumulated, int64_t rows,
                         int64_t columns, int64_t stride) {
  const Tensor tensor =
      place(name, rows, columns, stride, dtype == 0 ? 8 : tools::element_bytes(dtype));
  if (accumulated) {
    const std::vector<double> prior(rows * columns, dtype == 0 ? 0 : LinearCase::kPrior);
    arena.write(tensor, tools::encode(dtype == 0 ? LOSSRT_DTYPE_F64 : dtype, prior));
  }
  outputs_.push_back({tensor, dtype});
  return tensor.address;
}

void LinearRank::stage_inputs() {
  const LinearDesc& desc = test_.desc;
  const int64_t features = desc.features;
  const auto weight = std::span(test_.weight).subspan(first_ * features, count_ * features);
  args.hidden = input("hidden", desc.dtype, test_.hidden, features, desc.hidden_row_stride);
  args.weight = input("weight", desc.dtype, weight, features, desc.weight_row_stride);
  if (desc.has_bias) {
    args.bias = input("bias", desc.dtype, std::span(test_.bias).subspan(first_, count_));
  }
  args.upstream = input("upstream", loss_dtype_of(desc.dtype, desc.loss_type), test_.upstream);
#define LOSSRT_STAGE(name) args.name = input(#name, tools::real_dtype(desc.dtype), test_.name)
  LOSSRT_STAGE(class_weights);
  LOSSRT_STAGE(row_weights);
  LOSSRT_STAGE(upstream_lse);
  LOSSRT_STAGE(upstream_entropy);
  LOSSRT_STAGE(normalizer);
  LOSSRT_STAGE(gradient_scale);
#undef LOSSRT_STAGE

  const size_t bytes = std::array{8, 4, 1}.at(desc.target_kind);
  std::vector<std::byte> targets(test_.rows * bytes);
  for (int64_t row = 0; row < test_.rows; ++row) {
    std::memcpy(&targets[row * bytes], &test_.targets[row], bytes);
  }
  const Tensor tensor = place("targets", test_.rows, 1, 0, bytes);
  arena.write(tensor, targets);
  args.targets = tensor.address;
}

void LinearRank::stage_outputs() {
  const LinearDesc& desc = test_.desc;
  const auto gradient = [&](const char* name, int32_t kind, int64_t rows, int64_t columns,
                            int64_t stride) {
    return kind == LOSSRT_GRADIENT_NONE
               ? nullptr
               : output(name, test_.gradient_dtype(kind), kind == LOSSRT_GRADIENT_ACCUMULATED, rows,
                        columns, stride);
  };
  args.hidden_gradient = gradient("hidden_gradient", desc.hidden_gradient_kind, test_.rows,
                                  desc.features, desc.hidden_gradient_row_stride);
  args.weight_gradient = gradient("weight_gradient", desc.weight_gradient_kind, count_,
                                  desc.features, desc.weight_gradient_row_stride);
  args.bias_gradient = gradient("bias_gradient", desc.bias_gradient_kind, count_, 1, 0);
  args.invalid_count = static_cast<int64_t*>(output("invalid_count", 0, true, 1));
  if (desc.pass == LOSSRT_PASS_BACKWARD) return;

  const int32_t real = tools::real_dtype(desc.dtype);
  args.loss = output("loss", loss_dtype_of(desc.dtype, desc.loss_type), args.accumulate_loss,
                     desc.reduction == LOSSRT_REDUCTION_NONE ? test_.rows : 1);
  args.row_losses = output("row_losses", real, false, test_.rows);
  args.lse = output("lse", real, false, test_.rows);
  args.z_terms = output("z_terms", real, false, test_.rows);
  if (desc.has_entropy) args.entropy = output("entropy", real, false, test_.rows);
  if (desc.has_argmax) args.argmax = static_cast<int64_t*>(output("argmax", 0, false, test_.rows));
  if (desc.reduction == LOSSRT_REDUCTION_MEAN) args.divisor = output("divisor", real, false, 1);
}

lossrt_status LinearRank::run(lossrt_stream stream) const {
  return lossrt_linear_cross_entropy_run(plan_, &args, workspace, workspace_bytes, stream);
}

ByOutput<double> LinearRank::outputs() {
  arena.download();
  ByOutput<double> all;
  for (const auto& [tensor, dtype] : outputs_) {
    const std::vector<std::byte> bytes = arena.read(tensor);
    if (dtype > 0) all[tensor.name] = tools::decode(dtype, bytes);
    for (size_t at = 0; dtype == 0 && at < bytes.size(); at += sizeof(int64_t)) {
      int64_t value = 0;
      std::memcpy(&value, &bytes[at], sizeof value);
      all[tensor.name].push_back(static_cast<double>(value));
    }
  }
  arena.require_rest_untouched();
  return all;
}

void LinearRank::judge(const ByOutput<double>& outputs, const lossrt_guarantee& guarantee) const {
  ByOutput<Expected> allowed = expect_linear(test_, guarantee, first_, count_);
  std::ostringstream complaints;
  for (const auto& [tensor, dtype] : outputs_) {
    const std::vector<Expected>& expected = allowed[tensor.name];
    for (size_t i = 0; i < expected.size(); ++i) {
      const double got = outputs.at(tensor.name).at(i);
      if (expected[i].admits(got, dtype == 0 ? LOSSRT_DTYPE_F64 : dtype)) continue;
      complaints << ' ' << tensor.name << '[' << i << "] is " << got << ", not "
                 << expected[i].value << " +- " << expected[i].bound() << ';';
      break;
    }
  }
  if (!complaints.str().empty()) throw std::runtime_error(complaints.str());
}

tools::Plan plan_for(const tools::Device& device, const LinearCase& test) {
  const Preference preference{.sku = test.walk.empty() ? "" : test.sku()};
  const lossrt_preference given = preference.to_abi();
  return tools::select_plan(device.context(), test.desc, &given);
}

ByOutput<double> run_linear(const tools::Device& device, const LinearCase& test) {
  const tools::Plan plan = plan_for(device, test);
  const tools::Stream stream(device);
  std::list<LinearRank> ranks;
  if (test.shards.empty()) {
    tools::require_ok(ranks.emplace_back(device, test, plan).run(stream.get()));
  } else {
    for (int64_t first = 0; const int64_t count : test.shards) {
      ranks.emplace_back(device, test, plan, first, count);
      first += count;
    }
    run_in_steps(device, ranks, tools::info_of(plan), stream);
  }
  stream.synchronize();

  const ByOutput<double> first = ranks.front().outputs();
  for (LinearRank& rank : ranks) {
    const ByOutput<double> outputs = rank.outputs();
    rank.judge(outputs, tools::guarantee_of(plan));
    for (const auto& [name, values] : outputs) {
      if (!name.ends_with("gradient") && !same_bits(values, first.at(name))) {
        throw std::runtime_error("the ranks differ in " + name);
      }
    }
  }
  return first;
}

void OnLinearDevice::SetUp() {
  OnDevice::SetUp();
  if (IsSkipped() || !on_real_gpu()) return;
  Random random(seed());
  try {
    plan_for(device(), ordinary_linear(1, 1, 1, LOSSRT_DTYPE_F32, random));
  } catch (const tools::StatusError& error) {
    if (error.status() != LOSSRT_STATUS_NO_CUBLASLT) throw;
    GTEST_SKIP() << error.what();
  }
}

void OnLinearDevice::expect_all_right(const std::vector<LinearCase>& tests) const {
  Report report;
  for (const LinearCase& test : tests) {
    try {
      run_linear(device(), test);
    } catch (const std::exception& error) {
      report.failures.push_back("#" + std::to_string(report.cases) + " " + test.description() +
                                ": " + error.what());
    }
    ++report.cases;
  }
  expect_clean(report);
}

}  // namespace lossrt::test
