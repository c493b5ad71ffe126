// Real arithmetic, each function with the accuracy that docs/precision.md counts on.
#pragma once

#include "kernels/hardware/elements.h"

// Kernels are compiled without contraction, so a fused multiply-add happens only where it is
// written, and a formula has the same bits wherever it is inlined.
namespace lossrt::kernels {

constexpr f64 kLog2E = 1.4426950408889634;
constexpr f64 kLn2 = 0.6931471805599453;

// exp2 of this is 0 even in f64. Clamping exponents to it keeps 0 * -inf out of a sum.
constexpr f32 kVanishingExponent = -2000;

#if defined(__CUDACC__)

LOSSRT_DEVICE f32 multiply_add(f32 a, f32 b, f32 c) { return __fmaf_rn(a, b, c); }
LOSSRT_DEVICE f64 multiply_add(f64 a, f64 b, f64 c) { return __fma_rn(a, b, c); }
LOSSRT_DEVICE f32 abs(f32 x) { return ::fabsf(x); }
LOSSRT_DEVICE f64 abs(f64 x) { return ::fabs(x); }
LOSSRT_DEVICE f32 sqrt(f32 x) { return ::sqrtf(x); }
LOSSRT_DEVICE f64 sqrt(f64 x) { return ::sqrt(x); }
LOSSRT_DEVICE f32 with_sign_of(f32 x, f32 sign) { return ::copysignf(x, sign); }

// For x <= 900, within 6e-16, and down into the subnormal numbers. The toolkit's has a branch,
// which keeps the compiler from interleaving the chains of neighbouring elements.
LOSSRT_DEVICE f64 exp2(f64 x) {
  constexpr f64 kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low word
  // The series is scaled down and the power up, so that only their product can underflow.
  constexpr f64 kDown = 0x1p-64;
  const f64 rounded = x + kRounder;
  const f64 fraction = x - (rounded - kRounder);
  f64 series = __fma_rn(fraction, kDown * 7.070977866508138e-09, kDown * 1.0205905413765595e-07);
  series = __fma_rn(fraction, series, kDown * 1.3215451633221434e-06);
  series = __fma_rn(fraction, series, kDown * 1.5252672924850737e-05);
  series = __fma_rn(fraction, series, kDown * 0.00015403530424776529);
  series = __fma_rn(fraction, series, kDown * 0.0013333558200794592);
  series = __fma_rn(fraction, series, kDown * 0.009618129107618665);
  series = __fma_rn(fraction, series, kDown * 0.05550410866465167);
  series = __fma_rn(fraction, series, kDown * 0.24022650695910075);
  series = __fma_rn(fraction, series, kDown * 0.6931471805599462);
  series = __fma_rn(fraction, series, kDown);
  const f64 power = __hiloint2double((__double2loint(rounded) + 1023 + 64) << 20, 0);
  return x < -1080 ? 0 : series * power;
}
LOSSRT_DEVICE f64 log2(f64 x) { return ::log2(x); }
LOSSRT_DEVICE f64 log1p(f64 x) { return ::log1p(x); }
LOSSRT_DEVICE f64 tanh(f64 x) { return ::tanh(x); }

// One instruction each, within 2 ulp; results below 2^-126 become 0.
LOSSRT_DEVICE f32 exp2(f32 x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
LOSSRT_DEVICE f32 reciprocal(f32 x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
// Between 0.5 and 2 the error is absolute: 2^-22.
LOSSRT_DEVICE f32 log2(f32 x) {
  asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

LOSSRT_DEVICE f32 larger(f32 number, f32 x) { return ::fmaxf(number, x); }
LOSSRT_DEVICE f32 smaller_or_nan(f32 number, f32 x) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(number));
  return x;
}

#else

template <class Real>
Real multiply_add(Real a, Real b, Real c) {
  return (a * b) + c;
}
inline f32 abs(f32 x) { return __builtin_fabsf(x); }
inline f64 abs(f64 x) { return __builtin_fabs(x); }
inline f32 sqrt(f32 x) { return __builtin_sqrtf(x); }
inline f64 sqrt(f64 x) { return __builtin_sqrt(x); }
inline f32 with_sign_of(f32 x, f32 sign) { return __builtin_copysignf(x, sign); }
inline f64 exp2(f64 x) { return __builtin_exp2(x); }
inline f64 log2(f64 x) { return __builtin_log2(x); }
inline f64 log1p(f64 x) { return __builtin_log1p(x); }
inline f64 tanh(f64 x) { return __builtin_tanh(x); }
inline f32 exp2(f32 x) { return x < -126 ? 0 : __builtin_exp2f(x); }
inline f32 reciprocal(f32 x) { return 1 / x; }
inline f32 log2(f32 x) { return __builtin_log2f(x); }

#endif

LOSSRT_DEVICE f64 reciprocal(f64 x) { return 1 / x; }

// A formula that also serves the host's vectors has no branch, and uses this.
template <class Real>
LOSSRT_DEVICE Real choose(bool is_first, Real first, Real second) {
  return is_first ? first : second;
}

// `number` is not NaN. If `x` is, `larger` passes over it and `smaller_or_nan` returns it.
template <class Real>
LOSSRT_DEVICE Real larger(Real number, Real x) {
  return x > number ? x : number;
}
template <class Real>
LOSSRT_DEVICE Real smaller_or_nan(Real number, Real x) {
  return x > number ? number : x;
}

template <class Real>
LOSSRT_DEVICE Real infinity() {
  return bit_cast<f32>(0x7F800000U);
}
template <class Real>
LOSSRT_DEVICE Real not_a_number() {
  return bit_cast<f32>(0x7FC00000U);
}
template <class Real>
LOSSRT_DEVICE bool is_nan(Real x) {
  return !(abs(x) <= infinity<Real>());
}
template <class Real>
LOSSRT_DEVICE Real lowest() {
  if constexpr (kIsF64<Real>) {
    return -0x1.fffffffffffffp1023;
  } else {
    return -0x1.fffffep127F;
  }
}

// What to subtract from the members of a set whose largest is `top`. While all are masked that is
// -inf, and -inf - -inf must not arise.
template <class Real>
LOSSRT_DEVICE Real origin_of(Real top) {
  return larger(lowest<Real>(), top);
}

// weight * x, where 0 times anything, infinity too, is 0.
template <class Real>
LOSSRT_DEVICE Real weigh(Real weight, Real x) {
  return weight == 0 ? Real{0} : weight * x;
}

// Pairwise, so that the error grows with log N.
template <int kBegin = 0, int kEnd = -1, class Real, int N>
LOSSRT_DEVICE Real sum(const Array<Real, N>& terms) {
  if constexpr (kEnd < 0) {
    return sum<0, N>(terms);
  } else if constexpr (kEnd - kBegin == 1) {
    return terms[kBegin];
  } else {
    return sum<kBegin, (kBegin + kEnd) / 2>(terms) + sum<(kBegin + kEnd) / 2, kEnd>(terms);
  }
}

// Below this, five terms of the series give log(1 + x) to 3 ulp.
constexpr f32 kLog1pSeriesLimit = 0.0625F;

// For an x within that limit of 0.
template <class Real>
LOSSRT_DEVICE Real small_log1p(Real x) {
  return log1p(x);
}
LOSSRT_DEVICE f32 small_log1p(f32 x) {
  f32 series = multiply_add(x, 1.0F / 5, -1.0F / 4);
  series = multiply_add(x, series, 1.0F / 3);
  series = multiply_add(x, series, -1.0F / 2);
  return multiply_add(x * x, series, x);
}

// For x > -kLog1pSeriesLimit, with a relative error of at most 4e-6.
LOSSRT_DEVICE f32 log1p(f32 x) {
  const f32 series = small_log1p(x);
  return x < kLog1pSeriesLimit ? series : log2(1 + x) * static_cast<f32>(kLn2);
}

// The same with an absolute error of 2.3e-7 however large x is, for a sum that may cancel.
LOSSRT_DEVICE f64 wide_log1p(f32 x) {
  if (!(x >= kLog1pSeriesLimit)) return log1p(x);
  const u32 bits = bit_cast<u32>(1 + x);
  const int exponent = static_cast<int>(bits >> 23) - 127;
  const f32 mantissa = bit_cast<f32>((bits & 0x007FFFFFU) | 0x3F800000U);
  return (exponent + f64{log2(mantissa)}) * kLn2;
}
LOSSRT_DEVICE f64 wide_log1p(f64 x) { return log1p(x); }

// Also of a subnormal number, which the hardware's logarithm takes for 0.
template <class Real>
LOSSRT_DEVICE Real log2_of_any(Real x) {
  const auto is_tiny = x < 0x1p-64F;
  return log2(x * choose(is_tiny, Real{0x1p64F}, Real{1})) - choose(is_tiny, Real{64}, Real{0});
}

// With log1p's relative error for any x, if `excess` is x - 1 before x was rounded.
template <class Real>
LOSSRT_DEVICE Real log(Real x, Real excess) {
  return choose(abs(excess) < kLog1pSeriesLimit, small_log1p(excess),
                log2_of_any(x) * static_cast<Real>(kLn2));
}

// For any x, from subnormal results to infinity, within (1 + |x|) * 1e-7 + 5e-7 in f32.
template <class Real>
LOSSRT_DEVICE Real exp(Real x) {
  const Real half = x * static_cast<Real>(kLog2E / 2);
  const Real root = exp2(smaller_or_nan(Real{kIsF64<Real> ? 900 : 100}, half));
  return root * root;
}

template <class Real>
LOSSRT_DEVICE Real smallest_normal() {
  return static_cast<Real>(kIsF64<Real> ? 0x1p-1022 : 0x1p-126);
}

// For a normal x in (0, 1] and an exponent that is not negative. The logarithm's integer part is
// kept apart, or its rounding would triple the error of a small result.
LOSSRT_DEVICE f32 power(f32 x, f32 exponent) {
  const u32 bits = bit_cast<u32>(x);
  const auto whole = static_cast<f32>(static_cast<int>(bits >> 23) - 127);
  const f32 mantissa = bit_cast<f32>((bits & 0x007FFFFFU) | 0x3F800000U);
  return exp2(multiply_add(exponent, whole, exponent * log2(mantissa)));
}
LOSSRT_DEVICE f64 power(f64 x, f64 exponent) { return exp2(exponent * log2(x)); }

template <class Real, int N>
struct Tanh {
  Array<Real, N> value;
  Array<Real, N> slope;
};

// The hardware's tanh is good to only 2^-11, and the form with an exponential loses relative
// accuracy near 0. So up to |x| = 1.23, where capped logits mostly lie, tanh(x) / x is its nearest
// pole plus a quadratic, within 3 ulp; the other form runs only if some element needs it. No result
// depends on its neighbours.
template <int N>
LOSSRT_DEVICE Tanh<f32, N> tanh_with_slope(const Array<f32, N>& x) {
  // `shifted` is at least 2, and below 4 exactly when none of these exponent bits is set.
  constexpr u32 kFarBits = 0x3F800000U;
  const auto shifted = [&](int i) { return multiply_add(x[i], x[i], 2.468369961e+00F); };
  Tanh<f32, N> result;
  u32 all_bits = 0;
  LOSSRT_UNROLL
  for (int i = 0; i < N; ++i) {
    f32 ratio = multiply_add(shifted(i), 1.321881136e-04F, -5.201520398e-03F);
    ratio = multiply_add(shifted(i), ratio, 2.004731894e-01F);
    result.value[i] = x[i] * multiply_add(reciprocal(shifted(i)), 2.003232002e+00F, ratio);
    result.slope[i] = multiply_add(-result.value[i], result.value[i], 1.0F);
    all_bits |= bit_cast<u32>(shifted(i));
  }
  if ((all_bits & kFarBits) != 0) {
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) {
      const f32 tail = reciprocal(1 + exp2(abs(x[i]) * static_cast<f32>(2 * kLog2E)));
      const bool far = shifted(i) >= 4;
      result.value[i] = far ? with_sign_of(multiply_add(tail, -2.0F, 1.0F), x[i]) : result.value[i];
      result.slope[i] = far ? tail * multiply_add(tail, -4.0F, 4.0F) : result.slope[i];
    }
  }
  return result;
}

template <int N>
LOSSRT_DEVICE Tanh<f64, N> tanh_with_slope(const Array<f64, N>& x) {
  Tanh<f64, N> result;
  LOSSRT_UNROLL
  for (int i = 0; i < N; ++i) {
    const f64 small = exp2(abs(x[i]) * (-2 * kLog2E));
    result.value[i] = tanh(x[i]);
    result.slope[i] = 4 * small / ((1 + small) * (1 + small));  // 1 - tanh^2 would cancel
  }
  return result;
}

}  // namespace lossrt::kernels
