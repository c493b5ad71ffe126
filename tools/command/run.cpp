// `lossrt run`: a loss and its gradient, from files to files.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "bench/timing.h"
#include "command/commands.h"
#include "command/describe.h"
#include "command/run_operands.h"
#include "device/elements.h"
#include "files/conversion.h"
#include "files/output_files.h"
#include "problem/words.h"

namespace lossrt::tools {
namespace {

constexpr int kTimedReplays = 9;
constexpr size_t kLossesShown = 6;

std::vector<int32_t> passes_of(const RunRequest& request) {
  const bool asks_gradient = !request.save_grad.empty() || !request.save_target_grad.empty() ||
                             !request.upstream.empty() || !request.upstream_lse.empty() ||
                             !request.upstream_entropy.empty();
  const int32_t pass =
      request.pass.value_or(asks_gradient ? LOSSRT_PASS_FUSED : LOSSRT_PASS_FORWARD);
  if (pass == LOSSRT_PASS_FORWARD && asks_gradient) {
    throw std::invalid_argument(
        "--pass forward makes no gradient, so it neither saves one nor takes an --upstream");
  }
  if (!request.skus.empty() && request.skus.size() != (pass == kSplitPass ? 2 : 1)) {
    throw std::invalid_argument("give --sku once for each plan: twice for --pass split, else once");
  }
  if (pass == kSplitPass) return {LOSSRT_PASS_FORWARD, LOSSRT_PASS_BACKWARD};
  return {pass};
}

void save(const RunRequest& request, const RunOperands& operands) {
  OutputFiles files(operands.files.paths());
  const auto stage = [&](const std::string& path, const Buffer& buffer, int32_t dtype,
                         const Extents& shape) {
    if (!path.empty()) files.stage(path, from_elements(buffer.download(), dtype, shape));
  };
  const int32_t real = real_dtype(operands.problem.dtype);
  stage(request.save_loss, operands.loss, real, operands.loss_shape);
  if (!request.save_grad.empty()) {
    Extents stored = operands.input_shape;
    if (operands.class_axis != operands.stored_class_axis) {
      stored = operands.term_shape;
      stored.push_back(operands.problem.classes);
    }
    files.stage(request.save_grad, move_axis(from_elements(operands.gradient.download(),
                                                           operands.problem.dtype, stored),
                                             operands.stored_class_axis, operands.class_axis));
  }
  stage(request.save_target_grad, operands.targets_gradient, operands.problem.dtype,
        operands.input_shape);
  stage(request.save_lse, operands.lse, real, operands.term_shape);
  stage(request.save_entropy, operands.entropy, real, operands.term_shape);
  if (!request.save_argmax.empty()) {
    files.stage(request.save_argmax, {Array::Kind::kSigned, sizeof(int64_t), operands.term_shape,
                                      operands.argmax.download()});
  }
  files.commit();
}

std::string loss_text(const RunOperands& operands) {
  const int32_t real = real_dtype(operands.problem.dtype);
  std::vector<std::byte> shown(std::min(operands.loss.size(), kLossesShown * element_bytes(real)));
  operands.loss.download(shown);
  std::string text;
  for (const double value : decode(real, shown)) {
    text += text.empty() ? "" : " ";
    text += real == LOSSRT_DTYPE_F64 ? fmt::format("{}", value)
                                     : fmt::format("{}", static_cast<float>(value));
  }
  if (operands.loss_shape.empty()) return text;
  return fmt::format("[{}{}], shape {}", text, shown.size() < operands.loss.size() ? " ..." : "",
                     shape_text(operands.loss_shape));
}

}  // namespace

void run_command(const RunRequest& request) {
  const std::vector<int32_t> passes = passes_of(request);
  const Device device(request.device);
  const RunOperands operands(device, request, passes.back() != LOSSRT_PASS_FORWARD);
  const Problem& problem = operands.problem;

  std::vector<Plan> plans;
  uint64_t workspace_bytes = 0;
  for (size_t i = 0; i < passes.size(); ++i) {
    const std::string sku = request.skus.empty() ? "" : request.skus[i];
    plans.push_back(
        select_plan(device.context(), problem, passes[i], request.preference.pinning(sku)));
    workspace_bytes = std::max(workspace_bytes, info_of(plans.back()).workspace_bytes);
  }
  const Buffer workspace(device, workspace_bytes);
  const Stream stream(device);
  const auto enqueue = [&] {
    for (size_t i = 0; i < passes.size(); ++i) {
      run_plan(plans[i], operands.arguments(passes[i]), workspace, stream);
    }
  };

  double time_us = stream.time_us(1, enqueue).front();
  int64_t invalid_count = 0;
  operands.invalid_count.download(std::as_writable_bytes(std::span(&invalid_count, 1)));
  // A GPU's first run mostly times its waking up.
  if (device.is_cuda()) time_us = median(stream.time_us(kTimedReplays, enqueue));
  if (!operands.masked_by_overflow.empty() &&
      !std::ranges::all_of(decode(real_dtype(problem.dtype), operands.loss.download()),
                           [](double loss) { return std::isfinite(loss); })) {
    throw std::runtime_error(operands.masked_by_overflow +
                             ", and the loss is not finite; choose a wider --dtype");
  }
  save(request, operands);
  for (const std::string& note : operands.notes) fmt::print(stderr, "lossrt: note: {}\n", note);

  print_device(device);
  print_field("input",
              fmt::format("{} {}", dtype_name(problem.dtype), shape_text(operands.input_shape)));
  for (const Plan& plan : plans) print_plan(plan);
  print_field("loss", loss_text(operands));
  print_field("time", fmt::format("{:.1f} us", time_us));
  if (invalid_count == 0) return;

  const std::string finding =
      fmt::format("{} of {} targets are outside 0 to {} and are not the ignore index {}",
                  invalid_count, problem.terms(), problem.classes - 1, problem.ignore_index);
  if (problem.invalid_target != LOSSRT_INVALID_TARGET_REPORT) return print_field("note", finding);
  throw std::runtime_error(
      fmt::format("{}: {}; their losses are NaN (see --invalid-target)", request.target, finding));
}

}  // namespace lossrt::tools
