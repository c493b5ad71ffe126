// Reads a run's files and derives the problem's shape and types from them.
#include "command/run_operands.h"

#include <fmt/core.h>

#include <algorithm>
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
  load_row_mask(device, request.row_mask);
  load_weights(device, request);
  allocate_outputs(device, request, with_gradient);
  problem.has_class_weights = !request.class_weight.empty();
  problem.has_entropy = !request.save_entropy.empty() || !request.upstream_entropy.empty();
  problem.has_argmax = !request.save_argmax.empty();
  problem.has_row_mask = !request.row_mask.empty();
  problem.has_weights = !request.weight.empty();
  problem.has_pos_weights = !request.pos_weight.empty();
  problem.has_targets_gradient = !request.save_target_grad.empty();
}

Array RunOperands::read(const std::string& path) { return read_npy(files_read.emplace_back(path)); }

void RunOperands::load_input(const Device& device, const RunRequest& request) {
  Array array = read(request.input);
  if (array.kind != Array::Kind::kFloat && !request.dtype) {
    throw std::runtime_error(request.input + ": --input holds integers; --dtype converts them");
  }
  problem.dtype = request.dtype.value_or(dtype_of(array));
  input_shape = array.shape;
  split_input_shape(request.input);
  if (problem.reduction == LOSSRT_REDUCTION_NONE) loss_shape = term_shape;
  input = Buffer(device, to_elements(std::move(array), problem.dtype));
}

void RunOperands::split_input_shape(const std::string& path) {
  term_shape = input_shape;
  if (input_shape.empty()) {
    if (problem.is_pointwise()) return;
    throw std::runtime_error(path + ": --input is a scalar; it needs an axis of classes");
  }
  const size_t last = input_shape.size() - 1;
  const size_t axis = kCrossEntropy.holds(problem.loss) ? std::min<size_t>(last, 1) : last;
  problem.rows = product(std::span(input_shape).first(axis));
  problem.classes = input_shape[axis];
  problem.inner = product(std::span(input_shape).subspan(axis + 1));
  if (problem.is_pointwise()) return;
  if (problem.classes == 0) {
    throw std::runtime_error(
        fmt::format("{}: --input has shape {}, with no classes", path, shape_text(input_shape)));
  }
  term_shape.erase(term_shape.begin() + static_cast<ptrdiff_t>(axis));
}

void RunOperands::load_targets(const Device& device, const std::string& path) {
  Array array = read(path);
  if (!kCrossEntropy.holds(problem.loss)) {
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

void RunOperands::load_row_mask(const Device& device, const std::string& path) {
  if (path.empty()) return;
  Array array = read(path);
  require_shape(array, term_shape, "--row-mask", path);
  std::vector<std::byte> kept;
  for (const double value :
       decode(LOSSRT_DTYPE_F64, to_elements(std::move(array), LOSSRT_DTYPE_F64))) {
    if (value != 0 && value != 1) {
      throw std::runtime_error(fmt::format(
          "{}: --row-mask holds {}; it must hold 0 or 1 (see --row-weight)", path, value));
    }
    kept.push_back(static_cast<std::byte>(value != 0));
  }
  row_mask = Buffer(device, kept);
}

void RunOperands::load_weights(const Device& device, const RunRequest& request) {
  // Sets `broadcast`, if there is one, where the file has the shape `narrow` instead.
  const auto load = [&](const std::string& path, std::string_view flag, const Shape& shape,
                        bool* broadcast = nullptr, const Shape& narrow = {}) {
    if (path.empty()) return Buffer();
    Array array = read(path);
    if (broadcast == nullptr || narrow == shape) {
      require_shape(array, shape, flag, path);
    } else if (array.shape == narrow) {
      *broadcast = true;
    } else {
      require_shape(array, shape, flag, path, " or " + shape_text(narrow));
    }
    return Buffer(device, to_elements(std::move(array), real_dtype(problem.dtype)));
  };
  const Shape row = {problem.classes};
  class_weights = load(request.class_weight, "--class-weight", row);
  row_weights = load(request.row_weight, "--row-weight", term_shape);
  weights = load(request.weight, "--weight", input_shape, &broadcast_weights, row);
  pos_weights = load(request.pos_weight, "--pos-weight", row, &broadcast_pos_weights);
  upstream = load(request.upstream, "--upstream", loss_shape, &broadcast_upstream);
  upstream_lse = load(request.upstream_lse, "--upstream-lse", term_shape);
  upstream_entropy = load(request.upstream_entropy, "--upstream-entropy", term_shape);
}

void RunOperands::allocate_outputs(const Device& device, const RunRequest& request,
                                   bool with_gradient) {
  const size_t real_bytes = element_bytes(real_dtype(problem.dtype));
  const auto per_row = [&](const std::string& path, size_t bytes) {
    return Buffer(device, path.empty() ? 0 : product(term_shape) * bytes);
  };
  loss = Buffer(device, product(loss_shape) * real_bytes);
  gradient = Buffer(device, with_gradient ? input.size() : 0);
  targets_gradient = Buffer(device, request.save_target_grad.empty() ? 0 : input.size());
  lse = per_row(request.save_lse, real_bytes);
  entropy = per_row(request.save_entropy, real_bytes);
  argmax = per_row(request.save_argmax, sizeof(int64_t));
  invalid_count = Buffer(device, sizeof(int64_t));
  invalid_count.fill(0);
}

Arguments RunOperands::arguments(int32_t pass) const {
  return arguments_for(problem, pass,
                       {.input = input.data(),
                        .targets = targets.data(),
                        .loss = loss.data(),
                        .gradient = gradient.data(),
                        .upstream = upstream.data(),
                        .row_weights = row_weights.data(),
                        .row_mask = row_mask.data(),
                        .class_weights = class_weights.data(),
                        .upstream_lse = upstream_lse.data(),
                        .upstream_entropy = upstream_entropy.data(),
                        .lse = lse.data(),
                        .entropy = entropy.data(),
                        .argmax = argmax.data(),
                        .invalid_count = invalid_count.data(),
                        .weights = weights.data(),
                        .pos_weights = pos_weights.data(),
                        .targets_gradient = targets_gradient.data(),
                        .broadcast_upstream = broadcast_upstream,
                        .broadcast_weights = broadcast_weights,
                        .broadcast_pos_weights = broadcast_pos_weights});
}

}  // namespace lossrt::tools
