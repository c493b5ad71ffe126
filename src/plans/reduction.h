// The fields that every loss has for its pass, reduction and upstream gradient.
#pragma once

#include <cmath>
#include <limits>

#include "error.h"
#include "kernels/totals.h"
#include "plans/buffers.h"
#include "plans/fields.h"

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

template <class Desc>
int32_t loss_dtype(const Desc& desc) {
  return desc.loss_type == LOSSRT_VALUE_TYPE_INPUT ? desc.dtype : real_dtype(desc.dtype);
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

// `terms` is the number of rows or elements that have a loss.
template <class Desc, class Args>
void add_reduction_buffers(Buffers& buffers, const Desc& desc, const Args& args, int64_t terms) {
  check_flag("accumulate_loss", args.accumulate_loss);
  check_flag("broadcast_upstream", args.broadcast_upstream);
  if constexpr (requires { args.reserved; }) check_reserved(args.reserved);
  const int real = element_bytes(real_dtype(desc.dtype));
  const int element = element_bytes(loss_dtype(desc));
  const int64_t loss_bytes = element * (desc.reduction == LOSSRT_REDUCTION_NONE ? terms : 1);

  if (has_loss(desc)) {
    buffers.add("loss", args.loss, loss_bytes, element, Buffers::kRequired, Buffers::kWritten);
  } else {
    Buffers::refuse("loss", args.loss, "the plan's pass is backward");
  }
  if (has_gradient(desc)) {
    buffers.add("upstream", args.upstream, args.broadcast_upstream ? element : loss_bytes, element,
                Buffers::kOptional, Buffers::kRead);
    buffers.add("gradient_scale", args.gradient_scale, real, real, Buffers::kOptional,
                Buffers::kRead);
  } else {
    Buffers::refuse("upstream", args.upstream, "the plan's pass is forward");
    Buffers::refuse("gradient_scale", args.gradient_scale, "the plan's pass is forward");
  }
  if constexpr (requires { args.zero_padding; }) {
    check_flag("zero_padding", args.zero_padding);
    if (args.zero_padding && !has_gradient(desc)) {
      fail(LOSSRT_STATUS_INCONSISTENT, "zero_padding is 1, but a forward pass has no gradient");
    }
  }
  const bool has_value = !std::isnan(args.normalizer_value);
  if (desc.has_normalizer) {
    if (args.normalizer == nullptr && !has_value) {
      fail(LOSSRT_STATUS_NULL_POINTER,
           "normalizer is null and normalizer_value is NaN; has_normalizer needs one of them");
    }
    buffers.add("normalizer", args.normalizer, real, real, Buffers::kOptional, Buffers::kRead);
  } else {
    Buffers::refuse("normalizer", args.normalizer, "has_normalizer is 0");
    if (has_value) {
      fail(LOSSRT_STATUS_INCONSISTENT, "normalizer_value is {}, but has_normalizer is 0",
           args.normalizer_value);
    }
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
  return {
      .loss = args.loss,
      .divisor_output = nullptr,
      .divisor = loss.divisor,
      .loss_dtype = static_cast<kernels::Dtype>(loss_dtype(desc)),
      .real_is_f64 = desc.dtype == LOSSRT_DTYPE_F64,
      .accumulate = loss.accumulate,
      .empty_is_zero = desc.empty_mean == LOSSRT_EMPTY_MEAN_ZERO,
  };
}

}  // namespace lossrt::plans
