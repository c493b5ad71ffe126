// Turns a problem's operands into the arguments of its loss.
#include "problem/call.h"

namespace lossrt::tools {
namespace {

void drop_unused(int32_t pass, Operands& at) {
  if (pass == LOSSRT_PASS_FORWARD) {
    at.gradient = at.targets_gradient = nullptr;
    at.upstream = at.upstream_lse = at.upstream_entropy = nullptr;
    at.broadcast_upstream = false;
  } else if (pass == LOSSRT_PASS_BACKWARD) {
    at.loss = at.row_losses = at.lse = at.entropy = at.argmax = at.invalid_count = nullptr;
  }
}

template <typename Args>
Args with_common_fields(const Problem& problem, const Operands& at) {
  Args args = initialised(Calls<Args>::args_init);
  args.loss = at.loss;
  args.gradient = at.gradient;
  args.upstream = at.upstream;
  args.broadcast_upstream = at.broadcast_upstream;
  args.normalizer_value = problem.normalizer.value_or(args.normalizer_value);
  return args;
}

lossrt_cross_entropy_args cross_entropy_args(const Problem& problem, const Operands& at) {
  auto args = with_common_fields<lossrt_cross_entropy_args>(problem, at);
  args.logits = at.input;
  args.targets = at.targets;
  args.class_weights = at.class_weights;
  args.row_weights = at.row_weights;
  args.upstream_lse = at.upstream_lse;
  args.upstream_entropy = at.upstream_entropy;
  args.row_losses = at.row_losses;
  args.lse = at.lse;
  args.entropy = at.entropy;
  args.argmax = reinterpret_cast<int64_t*>(at.argmax);
  args.invalid_count = reinterpret_cast<int64_t*>(at.invalid_count);
  return args;
}

lossrt_pointwise_args pointwise_args(const Problem& problem, const Operands& at) {
  auto args = with_common_fields<lossrt_pointwise_args>(problem, at);
  args.input = at.input;
  args.targets = at.targets;
  args.targets_gradient = at.targets_gradient;
  args.weights = at.weights;
  args.pos_weights = at.pos_weights;
  args.broadcast_weights = at.broadcast_weights;
  args.broadcast_pos_weights = at.broadcast_pos_weights;
  return args;
}

lossrt_divergence_args divergence_args(const Problem& problem, const Operands& at) {
  auto args = with_common_fields<lossrt_divergence_args>(problem, at);
  args.logits = at.input;
  args.teacher = at.targets;
  args.row_mask = reinterpret_cast<const uint8_t*>(at.row_mask);
  args.row_weights = at.row_weights;
  args.row_losses = at.row_losses;
  return args;
}

}  // namespace

Arguments arguments_for(const Problem& problem, int32_t pass, Operands operands) {
  drop_unused(pass, operands);
  if (problem.is_pointwise()) return pointwise_args(problem, operands);
  if (problem.is_divergence()) return divergence_args(problem, operands);
  return cross_entropy_args(problem, operands);
}

void run_plan(const Plan& plan, const Arguments& arguments, const Buffer& workspace,
              const Stream& stream) {
  const auto run = [&]<typename Args>(const Args& args) {
    return Calls<Args>::run(plan.get(), &args, workspace.data(), workspace.size(), stream.get());
  };
  require_ok(std::visit(run, arguments));
}

}  // namespace lossrt::tools
