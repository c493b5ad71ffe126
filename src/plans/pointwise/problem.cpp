// Validation and parameters of the pointwise losses.
#include "plans/pointwise/problem.h"

#include <algorithm>

#include "plans/reduction.h"

namespace lossrt::plans::pointwise {
namespace {

using namespace kernels::pointwise;
using kernels::make_constant;
using Desc = lossrt_pointwise_desc;
using Args = lossrt_pointwise_args;

#define LOSSRT_LIST(name, Functor, value) \
  Loss{value, #name, #name "_forward", #name "_gradient", kIsRegression<Functor>},
constexpr std::array kLosses{LOSSRT_POINTWISE_LOSSES(LOSSRT_LIST)};
#undef LOSSRT_LIST

// The ranges keep every constant that the kernels derive a normal f32.
Options checked_options(const Desc& desc) {
  switch (desc.loss) {
    case LOSSRT_LOSS_SMOOTH_L1:
      check_optional_number("beta", desc.beta, 1e-30, 1e30);
      return {.beta = make_constant(desc.beta),
              .inverse_beta = make_constant(desc.beta != 0 ? 1 / desc.beta : 0)};
    case LOSSRT_LOSS_HUBER:
      check_number("delta", desc.delta, 1e-18, 1e18);
      return {.delta = make_constant(desc.delta)};
    case LOSSRT_LOSS_SIGMOID_FOCAL:
      if (desc.alpha != -1) check_number("alpha, unless -1,", desc.alpha, 0, 1);
      check_number("gamma", desc.gamma, 0, 16);
      return {.alpha_of_positives = make_constant(desc.alpha < 0 ? 1 : desc.alpha),
              .alpha_of_negatives = make_constant(desc.alpha < 0 ? 1 : 1 - desc.alpha),
              .gamma = make_constant(desc.gamma)};
    default: return {};
  }
}

// One of a run's [rows, columns] tensors. One that the plan lacks has no bytes and no stride.
struct Tensor {
  Layout::Names names;
  const void* data;
  Layout layout{};

  Layout written(const Args& args) const {
    return args.zero_padding ? layout.with_padding(names) : layout;
  }
  void add_as_input(Buffers& buffers) const {
    buffers.add(names.tensor, data, layout.bytes, layout.element_bytes, Buffers::kRequired,
                Buffers::kRead);
  }
  // Kernels write only through the gradients'.
  Matrix matrix() const {
    return {static_cast<kernels::u8*>(const_cast<void*>(data)),
            layout.lines == 1 ? 0 : layout.line_stride};
  }
};

struct Tensors {
  Tensors(const Desc& desc, const Args& args, int64_t rows, int64_t columns)
      : input{{"input", "", "input_row_stride"}, args.input},
        targets{{"targets", "", "targets_row_stride"}, args.targets},
        gradient{{"gradient", "", "gradient_row_stride"}, args.gradient},
        targets_gradient{{"targets_gradient", "", "targets_gradient_row_stride"},
                         args.targets_gradient},
        weights{{"weights", "", "weights_row_stride"}, args.weights},
        pos_weights{{"pos_weights", "", ""}, args.pos_weights} {
    const auto lay_out = [&](Tensor& tensor, int64_t lines, int64_t width, int64_t stride,
                             int32_t dtype) {
      tensor.layout =
          Layout{1, lines, width, 0, stride, element_bytes(dtype)}.resolved(tensor.names);
    };
    const auto like_input = [&](Tensor& tensor, int64_t given, int64_t planned) {
      lay_out(tensor, rows, columns, run_stride(given, planned), desc.dtype);
    };
    like_input(input, args.input_row_stride, desc.input_row_stride);
    like_input(targets, args.targets_row_stride, desc.targets_row_stride);
    if (has_gradient(desc))
      like_input(gradient, args.gradient_row_stride, desc.gradient_row_stride);
    if (desc.has_targets_gradient) {
      like_input(targets_gradient, args.targets_gradient_row_stride,
                 desc.targets_gradient_row_stride);
    }
    const int32_t real = real_dtype(desc.dtype);
    if (desc.has_weights) {
      const bool one_row = args.broadcast_weights != 0;
      lay_out(weights, one_row ? 1 : rows, columns,
              one_row ? 0 : run_stride(args.weights_row_stride, desc.weights_row_stride),
              desc.weights_type == LOSSRT_VALUE_TYPE_INPUT ? desc.dtype : real);
    }
    if (desc.has_pos_weights) {
      lay_out(pos_weights, 1, args.broadcast_pos_weights ? 1 : columns, 0, real);
    }
  }

  Tensor input, targets, gradient, targets_gradient, weights, pos_weights;
};

void add_buffers(Buffers& buffers, const Desc& desc, const Args& args, const Tensors& tensors) {
  const auto& [input, targets, gradient, targets_gradient, weights, pos_weights] = tensors;
  check_flag("broadcast_weights", args.broadcast_weights);
  check_flag("broadcast_pos_weights", args.broadcast_pos_weights);
  if (!desc.has_weights) Buffers::refuse("weights", args.weights, "has_weights is 0");
  if (!desc.has_pos_weights)
    Buffers::refuse("pos_weights", args.pos_weights, "has_pos_weights is 0");
  weights.add_as_input(buffers);
  pos_weights.add_as_input(buffers);

  const Layout written = gradient.written(args);
  buffers.add_input_and_gradient("input", args.input, input.layout, args.gradient,
                                 has_gradient(desc) ? &written : nullptr);
  if (desc.has_targets_gradient) {
    // In place, the gradient's range covers the targets' and stands for both.
    const bool in_place = args.targets != nullptr && args.targets_gradient == args.targets &&
                          targets.layout.same_addresses(targets_gradient.layout);
    if (!in_place) targets.add_as_input(buffers);
    buffers.add("targets_gradient", args.targets_gradient, targets_gradient.written(args).bytes,
                targets.layout.element_bytes, Buffers::kRequired, Buffers::kWritten);
  } else {
    Buffers::refuse("targets_gradient", args.targets_gradient, "has_targets_gradient is 0");
    targets.add_as_input(buffers);
  }
  add_reduction_buffers(buffers, desc, args, input.layout.lines * input.layout.width);
}

// Dense rows are one long row, unless an operand repeats from row to row.
bool is_one_row(const Desc& desc, const Args& args, const Tensors& tensors) {
  if (tensors.input.layout.bytes == 0 || tensors.input.layout.lines == 1) return true;
  if (desc.has_weights && args.broadcast_weights) return false;
  if (desc.has_pos_weights && !args.broadcast_pos_weights) return false;
  return std::ranges::all_of(
      std::array{&tensors.input, &tensors.targets, &tensors.gradient, &tensors.targets_gradient,
                 &tensors.weights},
      [](const Tensor* tensor) { return tensor->layout.line_stride <= tensor->layout.width; });
}

}  // namespace

std::span<const Loss> losses() { return kLosses; }

const Loss& loss_of(const Desc& desc) { return kLosses.at(desc.loss - kLosses.front().value); }

void check_desc(const Desc& desc) {
  check_enum("loss", desc.loss, kLosses.front().value, kLosses.back().value);
  check_reduction(desc);
  check_enum("weights_type", desc.weights_type, LOSSRT_VALUE_TYPE_REAL, LOSSRT_VALUE_TYPE_INPUT);
  check_flag("has_weights", desc.has_weights);
  check_flag("has_pos_weights", desc.has_pos_weights);
  check_flag("has_targets_gradient", desc.has_targets_gradient);
  check_reserved(desc.reserved);
  check_range("rows", desc.rows, 0);
  check_range("columns", desc.columns, 0);
  checked_product("loss", checked_product("input", desc.rows, desc.columns), sizeof(double));

  if (desc.has_pos_weights && desc.loss != LOSSRT_LOSS_BCE_WITH_LOGITS) {
    fail(LOSSRT_STATUS_INCONSISTENT, "has_pos_weights is 1; only BCE with logits takes them");
  }
  if (desc.has_targets_gradient && !has_gradient(desc)) {
    fail(LOSSRT_STATUS_INCONSISTENT,
         "has_targets_gradient is 1, but a forward pass has no gradient");
  }
}

Run bind_run(const Desc& desc, const Args& args, Buffers* buffers) {
  const int64_t rows = run_extent("rows", args.rows, desc.rows);
  const int64_t columns = run_extent("columns", args.columns, desc.columns);
  const Tensors tensors(desc, args, rows, columns);
  if (buffers != nullptr) add_buffers(*buffers, desc, args, tensors);

  const bool one_row = is_one_row(desc, args, tensors);
  Run run{};
  run.params = {
      .input = tensors.input.matrix(),
      .targets = tensors.targets.matrix(),
      .gradient = tensors.gradient.matrix(),
      .rows = one_row ? 1 : rows,
      .columns = one_row ? rows * columns : columns,
      .loss = loss_params(desc, args, rows * columns),
      .options = checked_options(desc),
      .weights = tensors.weights.matrix(),
      .pos_weights = tensors.pos_weights.matrix(),
      .targets_gradient = tensors.targets_gradient.matrix(),
      .weights_in_input_type = desc.weights_type == LOSSRT_VALUE_TYPE_INPUT,
      .one_pos_weight = args.broadcast_pos_weights != 0,
  };
  run.output = scalar_output(desc, args, run.params.loss);
  if (args.zero_padding) {
    run.paddings = {tensors.gradient.layout.padding(args.gradient),
                    tensors.targets_gradient.layout.padding(args.targets_gradient)};
  }
  return run;
}

}  // namespace lossrt::plans::pointwise
