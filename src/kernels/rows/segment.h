// How a team of lanes shares contiguous classes that lie in shared memory.
#pragma once

#include "kernels/hardware/vector_stores.h"
#include "kernels/rows/sums.h"

namespace lossrt::kernels::rows {

constexpr int kTileBytes = 4 * kVectorBytes;  // the unit in which walks deal out work to a lane

// Classes `first_class` to `first_class + count` of one row. With kWholeWarps, a warp has no other.
template <class V, bool kWholeWarps = true>
struct Segment {
  using T = typename V::Element;
  using Real = typename V::Real;
  using Params = typename V::Params;
  static constexpr int kWidth = kVectorElements<T>;
  // What a lane absorbs at once: at most 16 elements, or the richer variants spill registers.
  static constexpr int kChunkVectors = sizeof(T) == 2 ? 2 : 4;

  Staged<T, kWholeWarps> logits;
  Staged<T, kWholeWarps> targets;  // if they are paired
  int first_class;
  int count;

  // Several vectors at a time, then one, then single elements, so that no lane is ever padded.
  template <class Sum, class Context>
  LOSSRT_DEVICE void absorb_into(const Params& params, Sum& sum, const Context& context,
                                 Team team) const {
    const int step = team.size * kWidth;
    const int vectors_end = count & -kWidth;
    int done = 0;
    LOSSRT_NO_UNROLL
    for (; done + (kChunkVectors * step) <= vectors_end; done += kChunkVectors * step) {
      const int index = done + (team.rank * kWidth);
      sum.absorb(context, vectors<kChunkVectors>(params, index, step), [&](u32 i) {
        return first_class + index + static_cast<int>((i / kWidth * step) + (i % kWidth));
      });
    }
    if (done == count) return;
    LOSSRT_NO_UNROLL
    for (int index = done + (team.rank * kWidth); index < vectors_end; index += step) {
      sum.absorb(context, vectors<1>(params, index, 0),
                 [&](int i) { return first_class + index + i; });
    }
    LOSSRT_NO_UNROLL
    for (int index = vectors_end + team.rank; index < count; index += team.size) {
      sum.absorb(context, element(params, index), [&](int) { return first_class + index; });
    }
  }

  // Writes `gradient(chunk)` for every class. No sum is involved, so here lanes follow the
  // destination's addresses: whole vectors from its first multiple of kAlignment bytes on.
  template <int kAlignment, class StoreVector>
  LOSSRT_DEVICE void write_gradient(const Params& params, const typename V::Gradient& gradient,
                                    T* out, Team team, StoreVector store_vector) const {
    const int step = team.size * kWidth;
    // Most pieces of a long row have no ends to see to, and a compute-bound kernel notices looking
    // for them.
    const bool is_even = kAlignment > kVectorBytes &&
                         (misalignment(out, kAlignment) | (count & ((2 * step) - 1))) == 0;
    const AlignedParts parts =
        is_even ? AlignedParts{0, count} : split_at_alignment<kAlignment>(out, count);
    int index = parts.head + (team.rank * kWidth);
    LOSSRT_NO_UNROLL
    for (int left = parts.body_end - parts.head; left >= 2 * step;
         left -= 2 * step, index += 2 * step) {
      const auto pair = bit_cast<Array<Pack<T, kWidth>, 2>>(
          pack<T>(gradient(params, vectors<2>(params, index, step))));
      store_vector(out + index, pair[0]);
      store_vector(out + index + step, pair[1]);
    }
    if (is_even) return;
    LOSSRT_NO_UNROLL
    for (; index < parts.body_end; index += step) {
      store_vector(out + index, pack<T>(gradient(params, vectors<1>(params, index, 0))));
    }
    LOSSRT_NO_UNROLL
    for (int edge = team.rank; edge < parts.edges(count); edge += team.size) {
      index = parts.edge_index(edge);
      out[index] = round_to<T>(gradient(params, element(params, index))[0]);
    }
  }

 private:
  LOSSRT_DEVICE auto element(const Params& params, int index) const {
    return V::template chunk<1>(
        params, {{widen(logits[index])}}, [&] { return Array<Real, 1>{{widen(targets[index])}}; },
        [&](const Real* weights) { return Array<Real, 1>{{weights[first_class + index]}}; });
  }

  template <int kCount>
  LOSSRT_DEVICE auto vectors(const Params& params, int index, int step) const {
    return V::template chunk<kCount * kWidth>(
        params, logits.template load<kCount>(index, step),
        [&] { return targets.template load<kCount>(index, step); },
        [&](const Real* weights) {
          Array<Pack<Real, kWidth>, kCount> packs;
          const Real* first = weights + first_class + index;
          if (misalignment(first) == 0) {
            LOSSRT_UNROLL
            for (int i = 0; i < kCount; ++i) packs[i] = load_pack<kWidth>(first + (i * step));
          } else {
            LOSSRT_UNROLL
            for (int i = 0; i < kCount * kWidth; ++i) {
              packs[i / kWidth].at[i % kWidth] = first[(i / kWidth * step) + (i % kWidth)];
            }
          }
          return bit_cast<Array<Real, kCount * kWidth>>(packs);
        });
  }
};

}  // namespace lossrt::kernels::rows
