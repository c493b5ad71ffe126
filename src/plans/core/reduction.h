// The fields that every loss has for its pass, reduction and upstream gradient.
#pragma once

#include <cmath>
#include <limits>

#include "error.h"
#include "kernels/totals.h"
#include "plans/core/fields.h"
#include "plans/core/operands.h"

namespace lossrt::plans {

// Each loss's descriptor and arguments spell these fields alike, so one template serves them all.

template <class Desc>
bool has_loss(const Desc& desc) {
  return desc.pass != LOSSRT_PASS_BACKWARD;
}

template <class Desc>
bool has_gradient(const Desc& desc) {
  return desc.pass != LOSSRT_PASS_FORWARD;
}

template <class Desc>
bool has_scalar_loss(const Desc& desc) {
  return has_loss(desc) && desc.reduction != LOSSRT_REDUCTION_NONE;
}

// The gradient of a mean with no normalizer.
template <class Desc>
bool needs_own_divisor_first(const Desc& desc) {
  return has_gradient(desc) && desc.reduction == LOSSRT_REDUCTION_MEAN && !desc.has_normalizer;
}

template <class Desc>
int32_t loss_dtype(const Desc& desc) {
  return value_dtype(desc.loss_type, desc.dtype);
}

template <class Args>
Args args_with_default_reduction() {
  Args args{};
  args.size = sizeof args;
  args.normalizer_value = std::numeric_limits<double>::quiet_NaN();
  args.gradient_scale_value = 1;
  return args;
}

template <class Desc>
void check_reduction(const Desc& desc) {
  check_enum("pass", desc.pass, LOSSRT_PASS_FORWARD, LOSSRT_PASS_FUSED);
  check_dtype(desc.dtype);
  check_enum("reduction", desc.reduction, LOSSRT_REDUCTION_NONE, LOSSRT_REDUCTION_SUM);
  check_enum("loss_type", desc.loss_type, LOSSRT_VALUE_TYPE_REAL, LOSSRT_VALUE_TYPE_INPUT);
  check_enum("empty_mean", desc.empty_mean, LOSSRT_EMPTY_MEAN_NAN, LOSSRT_EMPTY_MEAN_ZERO);
  check_flag("has_normalizer", desc.has_normalizer);
  if (desc.has_normalizer && desc.reduction != LOSSRT_REDUCTION_MEAN) {
    fail(LOSSRT_STATUS_INCONSISTENT, "has_normalizer is 1; only reduction mean has a divisor");
  }
}

constexpr const char* kIsForward = "the plan's pass is forward";
constexpr const char* kIsBackward = "the plan's pass is backward";

template <class Desc, class Args>
void check_reduction_flags(const Desc& desc, const Args& args) {
  check_flag("accumulate_loss", args.accumulate_loss);
  check_flag("broadcast_upstream", args.broadcast_upstream);
  if constexpr (requires { args.reserved; }) check_reserved(args.reserved);
  if constexpr (requires { args.zero_padding; }) {
    check_flag("zero_padding", args.zero_padding);
    if (args.zero_padding && !has_gradient(desc)) {
      fail(LOSSRT_STATUS_INCONSISTENT, "zero_padding is 1, but a forward pass has no gradient");
    }
  }
  if (!desc.has_normalizer && !std::isnan(args.normalizer_value)) {
    fail(LOSSRT_STATUS_INCONSISTENT, "normalizer_value is {}, but has_normalizer is 0",
         args.normalizer_value);
  }
}

// `terms` has the shape of the unreduced loss.
template <class Desc, class Args>
void list_reduction_operands(const Desc& desc, const Args& args, Layout terms, Operands& operands) {
  const Layout one = Layout::dense(loss_dtype(desc), 1);
  const Layout real = Layout::dense(real_dtype(desc.dtype), 1);
  terms.type = loss_dtype(desc);
  terms.bytes = terms.batches * terms.lines * terms.width * element_bytes(terms.type);
  const Layout loss = desc.reduction == LOSSRT_REDUCTION_NONE ? terms : one;
  operands.output(LOSSRT_FIELD(loss), loss)
      .only_if(has_loss(desc), kIsBackward)
      .accumulated_if(args.accumulate_loss, "accumulate_loss");
  operands.input(LOSSRT_FIELD(upstream), args.broadcast_upstream ? one : loss)
      .optional()
      .only_if(has_gradient(desc), kIsForward);
  operands.input(LOSSRT_FIELD(gradient_scale), real)
      .optional()
      .only_if(has_gradient(desc), kIsForward);
  operands.input(LOSSRT_FIELD(normalizer), real)
      .required_if(std::isnan(args.normalizer_value),
                   "has_normalizer needs it or a normalizer_value, which is NaN")
      .only_if(desc.has_normalizer, "has_normalizer is 0");
  if constexpr (requires { args.divisor; }) {
    operands.output(LOSSRT_FIELD(divisor), real)
        .optional()
        .only_if(desc.reduction == LOSSRT_REDUCTION_MEAN, "the reduction is not mean")
        .only_if(has_loss(desc), kIsBackward);
  }
}

// `count` is a mean's own divisor; a negative one says that the rows' weights must be added up.
template <class Desc, class Args>
kernels::LossParams loss_params(const Desc& desc, const Args& args, int64_t count) {
  using Source = kernels::Divisor::Source;
  kernels::Divisor divisor{kernels::make_constant(1), args.normalizer, Source::kValue};
  if (args.normalizer != nullptr) {
    divisor.source = Source::kPointer;
  } else if (desc.has_normalizer) {
    divisor.value = kernels::make_constant(args.normalizer_value);
  } else if (desc.reduction == LOSSRT_REDUCTION_MEAN) {
    divisor.value = kernels::make_constant(static_cast<double>(count));
    if (count < 0) divisor.source = Source::kWeights;
  }
  const bool unreduced = desc.reduction == LOSSRT_REDUCTION_NONE;
  const bool many_upstreams = unreduced && !args.broadcast_upstream;
  return {
      .unreduced = unreduced ? args.loss : nullptr,
      .totals = nullptr,
      .upstream = many_upstreams ? nullptr : args.upstream,
      .upstreams = many_upstreams ? args.upstream : nullptr,
      .gradient_scale = args.gradient_scale,
      .gradient_scale_value = kernels::make_constant(args.gradient_scale_value),
      .divisor = divisor,
      .in_input_type = desc.loss_type == LOSSRT_VALUE_TYPE_INPUT,
      .accumulate = args.accumulate_loss != 0,
  };
}

template <class Desc, class Args>
kernels::ScalarOutput scalar_output(const Desc& desc, const Args& args,
                                    const kernels::LossParams& loss) {
  void* divisor = nullptr;
  if constexpr (requires { args.divisor; }) divisor = args.divisor;
  return {
      .loss = args.loss,
      .divisor_output = divisor,
      .divisor = loss.divisor,
      .loss_dtype = static_cast<kernels::Dtype>(loss_dtype(desc)),
      .real_is_f64 = desc.dtype == LOSSRT_DTYPE_F64,
      .accumulate = loss.accumulate,
      .empty_is_zero = desc.empty_mean == LOSSRT_EMPTY_MEAN_ZERO,
  };
}

}  // namespace lossrt::plans
