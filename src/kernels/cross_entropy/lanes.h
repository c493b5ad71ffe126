// How a team of lanes shares contiguous classes that lie in shared memory.
#pragma once

#include "kernels/cross_entropy/row.h"
#include "kernels/runs.h"

namespace lossrt::kernels::cross_entropy {

constexpr int kTileBytes = 4 * kVectorBytes;  // the unit in which walks deal out work to a lane

// Merges the statistics of each aligned group of `lanes`. The whole warp calls it.
template <class V>
LOSSRT_DEVICE Statistics<V> merge_lanes(const Params& params, Statistics<V> own, int lanes) {
  if (lanes == 1) return own;
  const auto top = max_lanes(own.top, lanes);
  if (!first_to_vote(own.top == top, lanes)) own.yield_to(params, top);
  LOSSRT_UNROLL
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    if (distance >= lanes) break;
    own.add(
        own.template map<typename V::Real>([&](auto field) { return shuffle(field, distance); }));
  }
  return own;
}

// Classes `first_class` to `first_class + count` of one row.
template <class V>
struct Segment {
  using T = typename V::Element;
  using Real = typename V::Real;
  static constexpr int kWidth = kVectorElements<T>;
  // What a lane absorbs at once: at most 16 elements, or the richer variants spill registers.
  static constexpr int kChunkVectors = sizeof(T) == 2 ? 2 : 4;

  Staged<T> logits;
  Staged<T> soft_targets;
  int first_class;
  int count;

  // Several vectors at a time, then one, then single elements, so that no lane is ever padded.
  LOSSRT_DEVICE void absorb_into(const Params& params, Statistics<V>& statistics, Team team) const {
    const int step = team.size * kWidth;
    const int vectors_end = count & -kWidth;
    int done = 0;
    LOSSRT_NO_UNROLL
    for (; done + (kChunkVectors * step) <= vectors_end; done += kChunkVectors * step) {
      const int index = done + (team.rank * kWidth);
      statistics.absorb(params, vectors<kChunkVectors>(params, index, step), [&](u32 i) {
        return first_class + index + static_cast<int>((i / kWidth * step) + (i % kWidth));
      });
    }
    LOSSRT_NO_UNROLL
    for (int index = done + (team.rank * kWidth); index < vectors_end; index += step) {
      statistics.absorb(params, vectors<1>(params, index, 0),
                        [&](int i) { return first_class + index + i; });
    }
    LOSSRT_NO_UNROLL
    for (int index = vectors_end + team.rank; index < count; index += team.size) {
      statistics.absorb(params, element(params, index), [&](int) { return first_class + index; });
    }
  }

  // Writes `gradient(chunk)` for every class. No sum is involved, so here lanes follow the
  // destination's addresses: whole vectors from its first multiple of kAlignment bytes on.
  template <int kAlignment, class StoreVector>
  LOSSRT_DEVICE void write_gradient(const Params& params, const RowGradient<V>& gradient, T* out,
                                    Team team, StoreVector store_vector) const {
    const Split split = split_at_alignment<kAlignment>(out, count);
    const int step = team.size * kWidth;
    int index = split.head + (team.rank * kWidth);
    LOSSRT_NO_UNROLL
    for (int left = split.body_end - split.head; left >= 2 * step;
         left -= 2 * step, index += 2 * step) {
      const auto pair = bit_cast<Array<Pack<T, kWidth>, 2>>(
          pack<T>(gradient(params, vectors<2>(params, index, step))));
      store_vector(out + index, pair[0]);
      store_vector(out + index + step, pair[1]);
    }
    LOSSRT_NO_UNROLL
    for (; index < split.body_end; index += step) {
      store_vector(out + index, pack<T>(gradient(params, vectors<1>(params, index, 0))));
    }
    LOSSRT_NO_UNROLL
    for (int edge = team.rank; edge < split.edges(count); edge += team.size) {
      index = split.edge_index(edge);
      out[index] = narrow<T>(gradient(params, element(params, index))[0]);
    }
  }

 private:
  LOSSRT_DEVICE const Real* weights(const Params& params, int index) const {
    return static_cast<const Real*>(params.class_weights) + first_class + index;
  }

  LOSSRT_DEVICE Chunk<Real, 1> element(const Params& params, int index) const {
    return make_chunk<V, 1>(
        params, {{widen(logits[index])}},
        [&] { return Array<Real, 1>{{widen(soft_targets[index])}}; },
        [&] { return Array<Real, 1>{{*weights(params, index)}}; });
  }

  template <int kCount>
  LOSSRT_DEVICE Chunk<Real, kCount * kWidth> vectors(const Params& params, int index,
                                                     int step) const {
    return make_chunk<V, kCount * kWidth>(
        params, logits.template load<kCount>(index, step),
        [&] { return soft_targets.template load<kCount>(index, step); },
        [&] {
          Array<Pack<Real, kWidth>, kCount> packs;
          const Real* first = weights(params, index);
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

}  // namespace lossrt::kernels::cross_entropy
