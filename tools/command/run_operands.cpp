// Reads a run's files and derives the problem's shape and types from them.
#include "command/run_operands.h"

#include <fmt/core.h>

#include <functional>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "device/elements.h"
#include "npy/conversion.h"

namespace lossrt::tools {
namespace {

int64_t product(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies<>());
}

// Programs often keep the class axis, or a last one, with extent 1: [N, 1] or [N, 1, H, W].
bool same_shape(const Shape& given, const Shape& wanted) {
  const auto adds_one_axis = [](Shape longer, const Shape& shorter, size_t axis) {
    if (axis >= longer.size() || longer[axis] != 1) return false;
    longer.erase(longer.begin() + static_cast<ptrdiff_t>(axis));
    return longer == shorter;
  };
  return given == wanted || adds_one_axis(given, wanted, 1) ||
         adds_one_axis(given, wanted, wanted.size()) || adds_one_axis(wanted, given, given.size());
}

void require_shape(const Array& array, const Shape& wanted, std::string_view flag,
                   const std::string& path, std::string_view hint = "") {
  if (same_shape(array.shape, wanted)) return;
  throw std::runtime_error(fmt::format("{}: {} has shape {}; it must be {}{}", path, flag,
                                       shape_text(array.shape), shape_text(wanted), hint));
}

}  // namespace

RunOperands::RunOperands(const Device& device, const RunRequest& request, bool with_gradient)
    : problem(request.problem) {
  load_input(device, request);
  load_targets(device, request.target);
  load_weights(device, request);
  allocate_outputs(device, request, with_gradient);
  problem.has_class_weights = !request.class_weight.empty();
  problem.has_entropy = !request.save_entropy.empty() || !request.upstream_entropy.empty();
  problem.has_argmax = !request.save_argmax.empty();
}

void RunOperands::load_input(const Device& device, const RunRequest& request) {
  Array array = read_npy(request.input);
  if (array.kind != Array::Kind::kFloat && !request.dtype) {
    throw std::runtime_error(request.input + ": --input holds integers; --dtype converts them");
  }
  problem.dtype = request.dtype.value_or(dtype_of(array));
  input_shape = array.shape;
  term_shape = input_shape;
  if (problem.is_pointwise()) {
    problem.classes = product(input_shape);
  } else if (input_shape.empty()) {
    throw std::runtime_error(request.input + ": --input is a scalar; it needs an axis of classes");
  } else if (input_shape.size() == 1) {
    problem.classes = input_shape[0];
    term_shape.clear();
  } else {
    problem.rows = input_shape[0];
    problem.classes = input_shape[1];
    problem.inner = product(std::span(input_shape).subspan(2));
    term_shape.erase(term_shape.begin() + 1);
  }
  if (!problem.is_pointwise() && problem.classes == 0) {
    throw std::runtime_error(fmt::format("{}: --input has shape {}, with no classes", request.input,
                                         shape_text(input_shape)));
  }
  if (problem.reduction == LOSSRT_REDUCTION_NONE) loss_shape = term_shape;
  input = Buffer(device, to_elements(std::move(array), problem.dtype));
}

void RunOperands::load_targets(const Device& device, const std::string& path) {
  Array array = read_npy(path);
  if (problem.is_pointwise()) {
    require_shape(array, input_shape, "--target", path);
  } else if (array.kind == Array::Kind::kFloat) {
    require_shape(array, input_shape, "--target", path,
                  ", since floats are soft targets; save class indices as integers");
    problem.target_kind = LOSSRT_TARGET_SOFT;
  } else {
    require_shape(array, term_shape, "--target", path,
                  ", since integers are class indices and the input's classes are on axis 1");
    const Indices indices = to_indices(std::move(array), problem.ignore_index);
    problem.target_kind = indices.target_kind;
    targets = Buffer(device, indices.data);
    return;
  }
  targets = Buffer(device, to_elements(std::move(array), problem.dtype));
}

void RunOperands::load_weights(const Device& device, const RunRequest& request) {
  const int32_t real = real_dtype(problem.dtype);
  const auto load = [&](const std::string& path, std::string_view flag, const Shape& shape) {
    if (path.empty()) return Buffer();
    Array array = read_npy(path);
    require_shape(array, shape, flag, path);
    return Buffer(device, to_elements(std::move(array), real));
  };
  class_weights = load(request.class_weight, "--class-weight", {problem.classes});
  row_weights = load(request.row_weight, "--row-weight", term_shape);
  upstream_lse = load(request.upstream_lse, "--upstream-lse", term_shape);
  upstream_entropy = load(request.upstream_entropy, "--upstream-entropy", term_shape);

  if (request.upstream.empty()) return;
  Array array = read_npy(request.upstream);
  broadcast_upstream = array.shape.empty() && !loss_shape.empty();
  if (!broadcast_upstream) require_shape(array, loss_shape, "--upstream", request.upstream);
  upstream = Buffer(device, to_elements(std::move(array), real));
}

void RunOperands::allocate_outputs(const Device& device, const RunRequest& request,
                                   bool with_gradient) {
  const size_t real_bytes = element_bytes(real_dtype(problem.dtype));
  const auto per_row = [&](const std::string& path, size_t bytes) {
    return Buffer(device, path.empty() ? 0 : product(term_shape) * bytes);
  };
  loss = Buffer(device, product(loss_shape) * real_bytes);
  gradient = Buffer(device, with_gradient ? input.size() : 0);
  lse = per_row(request.save_lse, real_bytes);
  entropy = per_row(request.save_entropy, real_bytes);
  argmax = per_row(request.save_argmax, sizeof(int64_t));
  invalid_count = Buffer(device, sizeof(int64_t));
  invalid_count.fill(0);
}

Arguments RunOperands::arguments(int32_t pass) const {
  const bool with_loss = pass != LOSSRT_PASS_BACKWARD;
  const bool with_gradient = pass != LOSSRT_PASS_FORWARD;
  const auto with_common_fields = [&](auto args) {
    args.targets = targets.data();
    if (problem.normalizer) args.normalizer_value = *problem.normalizer;
    if (with_loss) args.loss = loss.data();
    if (with_gradient) {
      args.gradient = gradient.data();
      args.upstream = upstream.data();
      args.broadcast_upstream = broadcast_upstream;
    }
    return args;
  };

  if (problem.is_pointwise()) {
    auto args = with_common_fields(initialised(lossrt_pointwise_args_init));
    args.input = input.data();
    return args;
  }
  auto args = with_common_fields(initialised(lossrt_cross_entropy_args_init));
  args.logits = input.data();
  args.class_weights = class_weights.data();
  args.row_weights = row_weights.data();
  if (with_loss) {
    args.lse = lse.data();
    args.entropy = entropy.data();
    args.argmax = reinterpret_cast<int64_t*>(argmax.data());
    args.invalid_count = reinterpret_cast<int64_t*>(invalid_count.data());
  }
  if (with_gradient) {
    args.upstream_lse = upstream_lse.data();
    args.upstream_entropy = upstream_entropy.data();
  }
  return args;
}

}  // namespace lossrt::tools
