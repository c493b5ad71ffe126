// The four storage types, and moving several of them to and from the type that arithmetic uses.
#pragma once

#include "kernels/hardware/language.h"

namespace lossrt::kernels {

struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
using f32 = float;
using f64 = double;

enum class Dtype : i32 { kF16 = 1, kBf16 = 2, kF32 = 3, kF64 = 4 };

// Calls `visit` with a value of the type that `dtype` names.
template <class Visit>
LOSSRT_DEVICE auto with_element_type(Dtype dtype, Visit visit) {
  switch (dtype) {
    case Dtype::kF16: return visit(f16{});
    case Dtype::kBf16: return visit(bf16{});
    case Dtype::kF32: return visit(f32{});
    default: return visit(f64{});
  }
}

template <class A, class B>
constexpr bool kSameType = false;
template <class A>
constexpr bool kSameType<A, A> = true;

// The host's vectors of f64 count too.
template <class Real>
constexpr bool kIsF64 = kSameType<Real, f64>;

template <class T>
constexpr Dtype kDtypeOf = sizeof(T) == 2 ? (kSameType<T, f16> ? Dtype::kF16 : Dtype::kBf16)
                                          : (kIsF64<T> ? Dtype::kF64 : Dtype::kF32);

// ---- One element. Rounding is to nearest, ties to even.

LOSSRT_DEVICE f32 widen(f32 x) { return x; }
LOSSRT_DEVICE f64 widen(f64 x) { return x; }
LOSSRT_DEVICE f32 widen(bf16 x) { return bit_cast<f32>(u32{x.bits} << 16); }

#if defined(__CUDACC__)

LOSSRT_DEVICE f32 widen(f16 x) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
  return wide;
}

template <class T>
LOSSRT_DEVICE u32 round_pair(f32 low, f32 high) {
  u32 pair;
  if constexpr (kSameType<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

#else

inline f32 widen(f16 x) {
  const u32 sign = (x.bits & 0x8000U) << 16;
  const u32 magnitude = (x.bits & 0x7FFFU) << 13;
  if (magnitude >= 0x0F800000U) return bit_cast<f32>(sign | 0x7F800000U | magnitude);
  // Scaling moves the exponent's bias, and normalises a subnormal on the way.
  return bit_cast<f32>(sign | magnitude) * 0x1p112F;
}

inline u32 shift_to_nearest_even(u32 bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

template <class T>
u32 round_one(f32 x) {
  const u32 sign = (bit_cast<u32>(x) >> 16) & 0x8000U;
  const u32 magnitude = bit_cast<u32>(x) & 0x7FFFFFFFU;
  if (magnitude > 0x7F800000U) return 0x7FFF;
  if constexpr (kSameType<T, bf16>) return sign | shift_to_nearest_even(magnitude, 16);
  // Added to 0.5, whose last place is 2^-24, a value lands on the subnormal grid of f16.
  if (magnitude < 0x38800000U)
    return sign | (bit_cast<u32>(bit_cast<f32>(magnitude) + 0.5F) & 0x7FF);
  return sign | min(shift_to_nearest_even(magnitude - 0x38000000U, 13), 0x7C00U);
}

template <class T>
u32 round_pair(f32 low, f32 high) {
  return round_one<T>(low) | (round_one<T>(high) << 16);
}

#endif

// The type in which arithmetic on T is done.
template <class T>
using RealOf = decltype(widen(T{}));

template <class T>
LOSSRT_DEVICE T round_to(RealOf<T> x) {
  if constexpr (sizeof(T) == 2) {
    return T{static_cast<u16>(round_pair<T>(x, 0))};
  } else {
    return x;
  }
}

// ---- Several elements

// Registers, as long as every index is a constant after unrolling.
template <class T, int N>
struct Array {
  T at[N];

  LOSSRT_DEVICE T& operator[](int i) { return at[i]; }
  LOSSRT_DEVICE const T& operator[](int i) const { return at[i]; }
};

template <class T>
constexpr int kVectorElements = kVectorBytes / sizeof(T);

template <class T, int N>
constexpr int kPackAlignment = N * sizeof(T) < kVectorBytes ? N * sizeof(T) : kVectorBytes;

// N elements as they lie in memory, aligned so that they move in the fewest accesses.
template <class T, int N>
struct alignas(kPackAlignment<T, N>) Pack {
  T at[N];
};

template <class T, int N>
LOSSRT_DEVICE Array<RealOf<T>, N> unpack(Pack<T, N> packed) {
  Array<RealOf<T>, N> values;
  if constexpr (kSameType<T, bf16> && N % 2 == 0) {
    // One shift or mask for each element; the compiler would take the halves apart first.
    const auto pairs = bit_cast<Array<u32, N / 2>>(packed);
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) {
      values[i] = bit_cast<f32>(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xFFFF0000U);
    }
  } else {
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) values[i] = widen(packed.at[i]);
  }
  return values;
}

template <class T, int N>
LOSSRT_DEVICE Pack<T, N> pack(const Array<RealOf<T>, N>& values) {
  if constexpr (sizeof(T) > 2) {
    return bit_cast<Pack<T, N>>(values);
  } else if constexpr (N == 1) {
    return {{round_to<T>(values[0])}};
  } else {
    Array<u32, N / 2> pairs;
    LOSSRT_UNROLL
    for (int i = 0; i < N; i += 2) pairs[i / 2] = round_pair<T>(values[i], values[i + 1]);
    return bit_cast<Pack<T, N>>(pairs);
  }
}

// The same size and alignment as a Pack, in whole words, so that the compiler neither splits the
// access nor holds 16-bit elements in a register each.
template <class T, int N>
struct Access {
  using Type = Pack<u32, N * sizeof(T) / 4>;
};
template <class T>
struct Access<T, 1> {
  using Type = Pack<T, 1>;
};

// `from` and `to` are aligned to kPackAlignment.
template <int N, class T>
LOSSRT_DEVICE Pack<T, N> load_pack(const T* from) {
  const auto words = *reinterpret_cast<const typename Access<T, N>::Type*>(from);
  return bit_cast<Pack<T, N>>(words);
}

template <class T, int N>
LOSSRT_DEVICE void store_pack(T* to, Pack<T, N> packed) {
  using Words = typename Access<T, N>::Type;
  *reinterpret_cast<Words*>(to) = bit_cast<Words>(packed);
}

// How a thread's N elements lie in memory, unless a walk has another way.
struct Adjacent {
  template <int N, class T>
  static LOSSRT_DEVICE Pack<T, N> load(const T* from) {
    return load_pack<N>(from);
  }
  template <class T, int N>
  static LOSSRT_DEVICE void store(T* to, Pack<T, N> packed) {
    store_pack(to, packed);
  }
};

// A number that the host has rounded for both kinds of arithmetic, so that no thread converts it.
struct Constant {
  f64 as_f64;
  f32 as_f32;

  template <class Real>
  LOSSRT_DEVICE Real as() const {
    if constexpr (kIsF64<Real>) {
      return as_f64;
    } else {
      return as_f32;
    }
  }
};

LOSSRT_DEVICE Constant make_constant(f64 value) { return {value, static_cast<f32>(value)}; }

}  // namespace lossrt::kernels
