// Reads a run's files and derives the problem's shape and types from them.
#include "command/run_operands.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "device/elements.h"
#include "files/conversion.h"

namespace lossrt::tools {
namespace {

int64_t product(std::span<const int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies<>());
}

// Programs often keep the class axis, or a last one, with extent 1: [N, 1] or [N, 1, H, W].
bool same_shape(const Extents& given, const Extents& wanted) {
  const auto adds_one_axis = [](Extents longer, const Extents& shorter, size_t axis) {
    if (axis >= longer.size() || longer[axis] != 1) return false;
    longer.erase(longer.begin() + static_cast<ptrdiff_t>(axis));
    return longer == shorter;
  };
  return given == wanted || adds_one_axis(given, wanted, 1) ||
         adds_one_axis(given, wanted, wanted.size()) || adds_one_axis(wanted, given, given.size());
}

void require_shape(const Array& array, const Extents& wanted, std::string_view flag,
                   const std::string& path, std::string_view hint = "") {
  if (same_shape(array.shape, wanted)) return;
  throw std::runtime_error(fmt::format("{}: {} has shape {}; it must be {}{}", path, flag,
                                       shape_text(array.shape), shape_text(wanted), hint));
}

Extents without_axis(Extents shape, size_t axis) {
  shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  return shape;
}

}  // namespace

RunOperands::RunOperands(const Device& device, const RunRequest& request, bool with_gradient)
    : problem(request.problem) {
  for (const auto& [flag, path] : {std::pair{"--input", request.input},
                                   {"--target", request.target},
                                   {"--row-mask", request.row_mask},
                                   {"--class-weight", request.class_weight},
                                   {"--row-weight", request.row_weight},
                                   {"--weight", request.weight},
                                   {"--pos-weight", request.pos_weight},
                                   {"--upstream", request.upstream},
                                   {"--upstream-lse", request.upstream_lse},
                                   {"--upstream-entropy", request.upstream_entropy}}) {
    if (!path.empty()) arrays_[flag] = files.read(path);
  }
  load_input(device, request);
  load_targets(device, request);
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

Array RunOperands::floats(const RunRequest& request, const std::string& flag,
                          const std::string& path) {
  Array array = std::move(arrays_.at(flag));
  if (!array.holds_integers() || array.element_bytes == 1) return array;
  const bool scores = flag == "--input" || (flag == "--target" && problem.is_divergence());
  if (!scores && array.element_bytes != 2) return array;
  if (!request.integers_are_bf16 && looks_like_float_bits(array)) {
    throw std::runtime_error(
        fmt::format("{}: {} holds integers that look like the bits of 16-bit floats; say which "
                    "they are with --integers bf16 or --integers numbers",
                    path, flag));
  }
  if (request.integers_are_bf16 != 1) return array;
  if (std::optional<Array> values = bits_as_bf16(array)) return std::move(*values);
  throw std::runtime_error(
      fmt::format("{}: {} holds integers of over 16 bits, which are not bf16", path, flag));
}

Buffer RunOperands::converted(const Device& device, Array array, int32_t dtype,
                              const std::string& flag, const std::string& path) {
  const Elements elements = to_elements(std::move(array), dtype);
  if (elements.overflowed) {
    const std::string finding = fmt::format("{}: {} holds {}, which is infinite in {}", path, flag,
                                            *elements.overflowed, dtype_name(dtype));
    const bool logits =
        flag == "--target" ? problem.is_divergence() : flag == "--input" && !problem.is_pointwise();
    if (!logits || *elements.overflowed > 0) {
      throw std::runtime_error(finding + "; choose a wider --dtype");
    }
    masked_by_overflow = finding;
    notes.push_back(finding + ", and so masks its class");
  }
  return Buffer(device, elements.data);
}

void RunOperands::load_input(const Device& device, const RunRequest& request) {
  Array array = floats(request, "--input", request.input);
  if (array.holds_integers() && !request.dtype) {
    throw std::runtime_error(request.input + ": --input holds integers; --dtype converts them");
  }
  problem.dtype = request.dtype.value_or(dtype_of(array));
  term_shape = input_shape = array.shape;
  if (!input_shape.empty()) {
    choose_class_axis(request);
    split_input_shape(request.input);
  } else if (!problem.is_pointwise()) {
    throw std::runtime_error(request.input + ": --input is a scalar; it needs an axis of classes");
  }
  if (problem.reduction == LOSSRT_REDUCTION_NONE) loss_shape = term_shape;
  input = converted(device, move_axis(std::move(array), class_axis, stored_class_axis),
                    problem.dtype, "--input", request.input);
}

void RunOperands::choose_class_axis(const RunRequest& request) {
  const int64_t axes = std::ssize(input_shape);
  const size_t last = axes - 1;
  const size_t second = std::min<size_t>(last, 1);
  class_axis = kCrossEntropy.holds(problem.loss) ? second : last;
  const size_t other = second + last - class_axis;
  const auto fits = [&](const std::string& flag, size_t axis) {
    if (!arrays_.contains(flag)) return true;
    const Array& array = arrays_.at(flag);
    if (flag == "--class-weight") return same_shape(array.shape, {input_shape[axis]});
    if (flag == "--target" && (problem.is_divergence() || !array.holds_integers())) return true;
    if (flag == "--upstream" && array.size() == 1) return true;
    return same_shape(array.shape, without_axis(input_shape, axis));
  };
  if (const auto given = request.class_axis) {
    if (*given < -axes || *given >= axes) {
      throw std::runtime_error(fmt::format("{}: --class-axis is {}, but --input has shape {}",
                                           request.input, *given, shape_text(input_shape)));
    }
    class_axis = (*given + axes) % axes;
  } else if (!problem.is_pointwise() && other != class_axis && input_shape[other] > 1) {
    const auto fits_other = [&](const char* flag) { return fits(flag, other); };
    if (!fits("--target", class_axis) && fits_other("--target")) {
      class_axis = other;
    } else if (std::ranges::all_of(
                   std::vector{"--target", "--row-mask", "--class-weight", "--row-weight",
                               "--upstream", "--upstream-lse", "--upstream-entropy"},
                   fits_other)) {
      notes.push_back(fmt::format(
          "{}: the classes of shape {} are taken to be on axis {}, though axis {} fits too; "
          "choose with --class-axis",
          request.input, shape_text(input_shape), class_axis, other));
    }
  }
  stored_class_axis = problem.is_divergence() ? last : class_axis;
}

void RunOperands::split_input_shape(const std::string& path) {
  const Extents others = without_axis(input_shape, class_axis);
  problem.rows = product(std::span(others).first(stored_class_axis));
  problem.classes = input_shape[class_axis];
  problem.inner = product(std::span(others).subspan(stored_class_axis));
  if (problem.is_pointwise()) return;
  if (problem.classes == 0) {
    throw std::runtime_error(
        fmt::format("{}: --input has shape {}, with no classes", path, shape_text(input_shape)));
  }
  term_shape = others;
}

void RunOperands::load_targets(const Device& device, const RunRequest& request) {
  const std::string& path = request.target;
  Array& array = arrays_.at("--target");
  if (!kCrossEntropy.holds(problem.loss)) {
    require_shape(array, input_shape, "--target", path);
  } else if (!array.holds_integers()) {
    require_shape(array, input_shape, "--target", path,
                  ", since floats are soft targets; save class indices as integers");
    problem.target_kind = LOSSRT_TARGET_SOFT;
  } else {
    require_shape(array, term_shape, "--target", path,
                  fmt::format(", since integers are class indices and the input's classes are on "
                              "axis {} (see --class-axis)",
                              class_axis));
    const Indices indices = to_indices(std::move(array), problem.ignore_index);
    problem.target_kind = indices.target_kind;
    targets = Buffer(device, indices.data);
    return;
  }
  array.shape = input_shape;
  targets =
      converted(device, move_axis(floats(request, "--target", path), class_axis, stored_class_axis),
                problem.dtype, "--target", path);
}

void RunOperands::load_row_mask(const Device& device, const std::string& path) {
  if (path.empty()) return;
  Array array = std::move(arrays_.at("--row-mask"));
  require_shape(array, term_shape, "--row-mask", path);
  std::vector<std::byte> kept;
  for (const double value :
       decode(LOSSRT_DTYPE_F64, to_elements(std::move(array), LOSSRT_DTYPE_F64).data)) {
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
  const auto load = [&](const std::string& path, const std::string& flag, const Extents& shape,
                        bool* broadcast = nullptr, const Extents& narrow = {}) {
    if (path.empty()) return Buffer();
    Array array = floats(request, flag, path);
    if (broadcast == nullptr || narrow == shape) {
      require_shape(array, shape, flag, path);
    } else if (array.shape == narrow) {
      *broadcast = true;
    } else {
      require_shape(array, shape, flag, path, " or " + shape_text(narrow));
    }
    return converted(device, std::move(array), real_dtype(problem.dtype), flag, path);
  };
  const Extents row = {problem.classes};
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
