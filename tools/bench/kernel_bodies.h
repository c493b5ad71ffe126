// What each thread of the benchmark's own kernels does. Any grid is valid, so the host runs the
// same code as a grid of one thread.
#pragma once

#include <lossrt.h>

#include <cmath>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define LOSSRT_BODY __device__ __forceinline__
#define LOSSRT_UNROLLED _Pragma("unroll")
#define LOSSRT_NOT_UNROLLED _Pragma("unroll 1")
#else
#include "device/elements.h"
#define LOSSRT_BODY inline
#define LOSSRT_UNROLLED
#define LOSSRT_NOT_UNROLLED
#endif

namespace lossrt::tools {

struct Thread {
  int64_t block = 0, blocks = 1;
  int32_t lane = 0, lanes = 1;

  [[nodiscard]] LOSSRT_BODY int64_t first() const { return block * lanes + lane; }
  [[nodiscard]] LOSSRT_BODY int64_t step() const { return blocks * lanes; }
};

struct alignas(16) Vector {
  uint32_t x, y, z, w;
};

#ifdef __CUDACC__
LOSSRT_BODY double load_at(int32_t dtype, const std::byte* values, int64_t i) {
  if (dtype == LOSSRT_DTYPE_F64) return reinterpret_cast<const double*>(values)[i];
  if (dtype == LOSSRT_DTYPE_F32) return reinterpret_cast<const float*>(values)[i];
  const uint16_t bits = reinterpret_cast<const uint16_t*>(values)[i];
  float value = __uint_as_float(uint32_t{bits} << 16);
  if (dtype == LOSSRT_DTYPE_F16) asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

LOSSRT_BODY void store_at(int32_t dtype, std::byte* values, int64_t i, float value) {
  if (dtype == LOSSRT_DTYPE_F64) {
    reinterpret_cast<double*>(values)[i] = value;
  } else if (dtype == LOSSRT_DTYPE_F32) {
    reinterpret_cast<float*>(values)[i] = value;
  } else if (dtype == LOSSRT_DTYPE_F16) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(reinterpret_cast<uint16_t*>(values)[i]) : "f"(value));
  } else {
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(reinterpret_cast<uint16_t*>(values)[i]) : "f"(value));
  }
}

LOSSRT_BODY void store_streaming(Vector* destination, Vector v) {
  __stcs(reinterpret_cast<uint4*>(destination), make_uint4(v.x, v.y, v.z, v.w));
}
#else
inline double load_at(int32_t dtype, const std::byte* values, int64_t i) {
  return load_element(dtype, values + i * element_bytes(dtype));
}

inline void store_at(int32_t dtype, std::byte* values, int64_t i, float value) {
  store_element(dtype, value, values + i * element_bytes(dtype));
}

inline void store_streaming(Vector* destination, Vector v) { *destination = v; }
#endif

// SplitMix64's output at `index` of the sequence that starts from `seed`.
LOSSRT_BODY uint64_t random_bits(uint64_t seed, uint64_t index) {
  uint64_t bits = (seed << 40) + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// In (0, 1], from the low 24 bits.
LOSSRT_BODY float unit_interval(uint64_t bits) {
  return static_cast<float>(static_cast<uint32_t>(bits & 0xffffff) + 1) * 0x1p-24F;
}

// offset + scale * r, with r standard normal or else uniform in (0, 1]; rounded to a multiple of
// `step`, unless that is 0.
struct FillValues {
  std::byte* values;
  int64_t count;
  uint64_t seed;
  int32_t dtype;
  bool normal;
  float scale;
  float offset;
  float step;

  LOSSRT_BODY void operator()(Thread thread) const {
    for (int64_t i = thread.first(); i < count; i += thread.step()) {
      const uint64_t bits = random_bits(seed, i);
      float r = unit_interval(bits);
      if (normal) r = sqrtf(fabsf(2 * logf(r))) * cosf(6.2831853F * unit_interval(bits >> 32));
      const float value = offset + scale * r;
      store_at(dtype, values, i, step == 0 ? value : rintf(value / step) * step);
    }
  }
};

struct IndexTargets {
  std::byte* values;
  int64_t count;
  int64_t ignore_index;
  int32_t kind;

  [[nodiscard]] LOSSRT_BODY int64_t get(int64_t i) const {
    if (kind == LOSSRT_TARGET_INDEX_I64) return reinterpret_cast<const int64_t*>(values)[i];
    if (kind == LOSSRT_TARGET_INDEX_I32) return reinterpret_cast<const int32_t*>(values)[i];
    return reinterpret_cast<const uint8_t*>(values)[i];
  }
  LOSSRT_BODY void set(int64_t i, int64_t target) const {
    if (kind == LOSSRT_TARGET_INDEX_I64) {
      reinterpret_cast<int64_t*>(values)[i] = target;
    } else if (kind == LOSSRT_TARGET_INDEX_I32) {
      reinterpret_cast<int32_t*>(values)[i] = static_cast<int32_t>(target);
    } else {
      reinterpret_cast<uint8_t*>(values)[i] = static_cast<uint8_t>(target);
    }
  }
};

// Draws among `classes` values from `lowest` up. The same rows are ignored whatever the seed, so
// that every input set moves the same bytes.
struct FillTargets {
  IndexTargets targets;
  int64_t lowest;
  int64_t classes;
  uint64_t seed;
  float ignored_share;

  LOSSRT_BODY void operator()(Thread thread) const {
    for (int64_t i = thread.first(); i < targets.count; i += thread.step()) {
      const bool ignored = unit_interval(random_bits(0, i)) <= ignored_share;
      const auto drawn = static_cast<int64_t>((random_bits(seed, i) >> 32) * classes >> 32);
      targets.set(i, ignored ? targets.ignore_index : lowest + drawn);
    }
  }
};

// Each thread's sum of the values, in f64.
struct SumValues {
  const std::byte* values;
  int64_t count;
  int32_t dtype;
  double* partials;

  LOSSRT_BODY void operator()(Thread thread) const {
    double sum = 0;
    for (int64_t i = thread.first(); i < count; i += thread.step()) {
      sum += load_at(dtype, values, i);
    }
    partials[thread.first()] = sum;
  }
};

// Every `stride`th value, in f64.
struct GatherValues {
  const std::byte* values;
  int64_t count;
  int64_t stride;
  int32_t dtype;
  double* gathered;

  LOSSRT_BODY void operator()(Thread thread) const {
    for (int64_t i = thread.first(); i < count; i += thread.step()) {
      gathered[i] = load_at(dtype, values, i * stride);
    }
  }
};

// Each thread's count of the targets that are not ignored, or the sum of their class weights.
struct SumKept {
  IndexTargets targets;
  const std::byte* class_weights;
  int32_t weight_dtype;
  double* partials;

  LOSSRT_BODY void operator()(Thread thread) const {
    double sum = 0;
    for (int64_t i = thread.first(); i < targets.count; i += thread.step()) {
      const int64_t target = targets.get(i);
      if (target == targets.ignore_index) continue;
      sum += class_weights != nullptr ? load_at(weight_dtype, class_weights, target) : 1;
    }
    partials[thread.first()] = sum;
  }
};

// Two streams read and one written, each with its own length in vectors.
struct Traffic {
  const Vector* input;
  const Vector* targets;
  Vector* output;
  int64_t input_count, targets_count, output_count;
  int64_t longest;
};

// Loads are plain: ones marked evict-first would leave earlier data in the cache, to hit for ever.
template <int kUnroll, bool kStreamingStores>
struct MoveBytes {
  Traffic traffic;

  LOSSRT_BODY void operator()(Thread thread) const {
    const Traffic& t = traffic;
    uint32_t digest = 0;
    LOSSRT_NOT_UNROLLED
    for (int64_t base = thread.block * thread.lanes * kUnroll + thread.lane; base < t.longest;
         base += thread.step() * kUnroll) {
      Vector a[kUnroll] = {};
      Vector b[kUnroll] = {};
      LOSSRT_UNROLLED
      for (int64_t k = 0; k < kUnroll; ++k) {
        const int64_t i = base + k * thread.lanes;
        if (i < t.input_count) a[k] = t.input[i];
        if (i < t.targets_count) b[k] = t.targets[i];
      }
      LOSSRT_UNROLLED
      for (int64_t k = 0; k < kUnroll; ++k) {
        const int64_t i = base + k * thread.lanes;
        const Vector v{a[k].x ^ b[k].x, a[k].y ^ b[k].y, a[k].z ^ b[k].z, a[k].w ^ b[k].w};
        digest += v.x ^ v.y ^ v.z ^ v.w;
        if (i >= t.output_count) continue;
        if constexpr (kStreamingStores) {
          store_streaming(&t.output[i], v);
        } else {
          t.output[i] = v;
        }
      }
    }
    // All but never true, yet it keeps every load alive.
    if (digest == 0x9e3779b9) t.output->x = digest;
  }
};

// Does nothing, with a parameter about as large as a cross entropy kernel's.
struct Idle {
  uint64_t parameters[48];

  LOSSRT_BODY void operator()(Thread /*thread*/) const {}
};

#define LOSSRT_BENCH_KERNELS(X)           \
  X(fill_values, FillValues)              \
  X(fill_targets, FillTargets)            \
  X(sum_values, SumValues)                \
  X(gather_values, GatherValues)          \
  X(sum_kept, SumKept)                    \
  X(idle, Idle)                           \
  X(move_1, MoveBytes<1, false>)          \
  X(move_2, MoveBytes<2, false>)          \
  X(move_4, MoveBytes<4, false>)          \
  X(move_8, MoveBytes<8, false>)          \
  X(move_1_streaming, MoveBytes<1, true>) \
  X(move_2_streaming, MoveBytes<2, true>) \
  X(move_4_streaming, MoveBytes<4, true>)

}  // namespace lossrt::tools
