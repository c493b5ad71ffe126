// What all losses share about their output: its type, its upstream gradient, its sum and divisor.
#pragma once

#include "kernels/hardware/arithmetic.h"

namespace lossrt::kernels {

// Part of a sum over rows. Blocks leave these in the workspace, and one kernel adds them in a fixed
// order, so no floating-point atomics are needed.
struct alignas(16) Total {
  f64 loss = 0;
  f64 weight = 0;  // the rows' share of a mean's divisor

  LOSSRT_DEVICE Total operator+(const Total& other) const {
    return {loss + other.loss, weight + other.weight};
  }
};

// Atomic. Integers add up to the same in any order.
LOSSRT_DEVICE void increment(i64* counter) {
#if defined(__CUDACC__)
  atomicAdd(reinterpret_cast<unsigned long long*>(counter), 1ULL);
#else
  __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
#endif
}

struct Divisor {
  enum class Source : i32 {
    kValue,    // `value`; 1 for sums and for no reduction
    kPointer,  // the caller's normalizer, a Real
    kWeights,  // the rows' weights, which have to be added up
  };

  Constant value;
  const void* pointer;
  Source source;

  // Unless the source is kWeights.
  template <class Real>
  LOSSRT_DEVICE Real given() const {
    return source == Source::kPointer ? *static_cast<const Real*>(pointer) : value.as<Real>();
  }
};

struct LossParams {
  void* unreduced;        // reduction none: the loss of each row or element
  Total* totals;          // mean and sum: where each block leaves its part
  const void* upstream;   // one value for the whole loss
  const void* upstreams;  // or one for each row or element
  const void* gradient_scale;
  Constant gradient_scale_value;
  Divisor divisor;
  bool in_input_type;  // the loss and its upstream gradient are T, not Real
  bool accumulate;

  // N values of the loss's type, from `index` on.
  template <class T, int N = 1, class Spacing = Adjacent>
  LOSSRT_DEVICE Array<RealOf<T>, N> load(const void* base, i64 index) const {
    if (sizeof(T) == 2 && in_input_type) {
      return unpack(Spacing::template load<N>(static_cast<const T*>(base) + index));
    }
    return unpack(Spacing::template load<N>(static_cast<const RealOf<T>*>(base) + index));
  }

  template <class T, int N, class Spacing = Adjacent>
  LOSSRT_DEVICE void store_unreduced(i64 index, Array<RealOf<T>, N> losses) const {
    if (accumulate) {
      const auto earlier = load<T, N, Spacing>(unreduced, index);
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) losses[i] += earlier[i];
    }
    if (sizeof(T) == 2 && in_input_type) {
      Spacing::store(static_cast<T*>(unreduced) + index, pack<T>(losses));
    } else {
      Spacing::store(static_cast<RealOf<T>*>(unreduced) + index, pack<RealOf<T>>(losses));
    }
  }

  // The factor that every row's gradient has in common.
  template <class T>
  LOSSRT_DEVICE RealOf<T> gradient_factor(RealOf<T> divide_by) const {
    using Real = RealOf<T>;
    Real factor = gradient_scale_value.as<Real>();
    if (gradient_scale != nullptr) factor *= *static_cast<const Real*>(gradient_scale);
    if (upstream != nullptr) factor *= load<T>(upstream, 0)[0];
    return divide_by == 0 ? Real{0} : factor / divide_by;
  }
};

// How a sum over all rows becomes the caller's scalar.
struct ScalarOutput {
  void* loss;
  void* divisor_output;  // may be null
  Divisor divisor;
  Dtype loss_dtype;
  bool real_is_f64;
  bool accumulate;
  bool empty_is_zero;

  LOSSRT_DEVICE void write(Total total) const {
    f64 divide_by = total.weight;
    if (divisor.source == Divisor::Source::kValue) divide_by = divisor.value.as_f64;
    if (divisor.source == Divisor::Source::kPointer) {
      divide_by = real_is_f64 ? divisor.given<f64>() : divisor.given<f32>();
    }
    f64 value = total.loss / divide_by;
    if (divide_by == 0) {
      value = empty_is_zero && !is_nan(total.loss) ? 0 : not_a_number<f64>();
    }
    with_element_type(loss_dtype, [&](auto element) {
      using T = decltype(element);
      T& out = *static_cast<T*>(loss);
      out = round_to<T>(static_cast<RealOf<T>>(accumulate ? value + widen(out) : value));
    });
    if (divisor_output == nullptr) return;
    if (real_is_f64) {
      *static_cast<f64*>(divisor_output) = divide_by;
    } else {
      *static_cast<f32*>(divisor_output) = static_cast<f32>(divide_by);
    }
  }
};

}  // namespace lossrt::kernels
