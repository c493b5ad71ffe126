// Sums and maxima over the lanes of a warp. Every lane gets the result, with the same bits.
#pragma once

#include "kernels/hardware/arithmetic.h"
#include "kernels/hardware/primitives.h"

namespace lossrt::kernels {

LOSSRT_DEVICE int lane_index() { return thread_index() & (kWarpSize - 1); }
LOSSRT_DEVICE int warp_index() { return thread_index() >> 5; }

// `value` with each of its 32-bit words, in order, passed through `convert`.
template <class T, class Convert>
LOSSRT_DEVICE T map_words(T value, Convert convert) {
  constexpr int kWords = sizeof(T) / sizeof(u32);
  auto words = bit_cast<Array<u32, kWords>>(value);
  LOSSRT_UNROLL
  for (int i = 0; i < kWords; ++i) words[i] = convert(words[i]);
  return bit_cast<T>(words);
}

template <class T>
LOSSRT_DEVICE T shuffle(T value, int lane_mask) {
  return map_words(value, [&](u32 word) { return shuffle_xor(word, lane_mask); });
}

// Over each aligned group of `lanes`, a power of two. `combine` must commute.
template <class T, class Combine>
LOSSRT_DEVICE T reduce_lanes(T value, int lanes, Combine combine) {
  LOSSRT_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    value = combine(value, shuffle(value, distance));
  }
  return value;
}

template <class T>
LOSSRT_DEVICE T sum_lanes(T value, int lanes = kWarpSize) {
  return reduce_lanes(value, lanes, [](T a, T b) { return a + b; });
}

template <class Real>
LOSSRT_DEVICE Real max_lanes(Real value, int lanes) {
  return reduce_lanes(value, lanes, [](Real a, Real b) { return larger(a, b); });
}

// True in the first lane of each group that votes yes.
LOSSRT_DEVICE bool first_to_vote(bool vote, int lanes) {
  const int lane = lane_index();
  const u32 earlier_in_group = (1U << lane) - (1U << (lane & -lanes));
  return (ballot(vote) & earlier_in_group) == 0 && vote;
}

}  // namespace lossrt::kernels
