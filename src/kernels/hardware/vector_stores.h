// Writing a range of elements at any alignment: whole vectors in the middle, single ones at the
// ends.
#pragma once

#include "kernels/hardware/staging.h"

namespace lossrt::kernels {

// Elements [0, head) and [body_end, count) are the edges; between them lie aligned vectors.
struct AlignedParts {
  int head;
  int body_end;

  LOSSRT_DEVICE int edges(int count) const { return count - (body_end - head); }
  LOSSRT_DEVICE int edge_index(int edge) const {
    return edge < head ? edge : edge + body_end - head;
  }
};

template <int kAlignment = kVectorBytes, class T>
LOSSRT_DEVICE AlignedParts split_at_alignment(const T* range, int count) {
  const u32 bytes_before = (kAlignment - misalignment(range, kAlignment)) % kAlignment;
  const int head = min(static_cast<int>(bytes_before / sizeof(T)), count);
  return {head, head + ((count - head) & -kVectorElements<T>)};
}

// The two ways to store a vector: to either kind of memory, or to global memory for good.
struct PlainStore {
  template <class T, int N>
  LOSSRT_DEVICE void operator()(T* to, Pack<T, N> packed) const {
    store_pack(to, packed);
  }
};
struct StreamingStore {
  template <class T, int N>
  LOSSRT_DEVICE void operator()(T* to, Pack<T, N> packed) const {
    store_streaming(reinterpret_cast<Bytes16*>(to), bit_cast<Bytes16>(packed));
  }
};

template <class T, class StoreVector>
LOSSRT_DEVICE void zero_range(T* out, int count, Team team, StoreVector store_vector) {
  constexpr int kWidth = kVectorElements<T>;
  const AlignedParts parts = split_at_alignment(out, count);
  // Counting vectors, not elements, cannot overflow when `count` is near 2^31.
  const int vectors = (parts.body_end - parts.head) / kWidth;
  // Each warp of a large team writes whole cache lines.
  const auto late = static_cast<int>(misalignment(out + parts.head, kLineBytes) / kVectorBytes);
  LOSSRT_NO_UNROLL
  for (int i = (team.rank - late) & (team.size - 1); i < vectors; i += team.size) {
    store_vector(out + parts.head + (i * kWidth), Pack<T, kWidth>{});
  }
  LOSSRT_NO_UNROLL
  for (int edge = team.rank; edge < parts.edges(count); edge += team.size) {
    out[parts.edge_index(edge)] = T{};
  }
}

// Which elements at a range's ends, outside its whole vectors, are written. A store of part of a
// vector costs as much as 200 bytes of traffic. So misaligned ranges may overlap by a vector, and
// each then writes the whole ones that start before its overlap with the next.
struct Edges {
  bool head = true;
  bool tail = true;

  template <class T>
  LOSSRT_DEVICE AlignedParts parts(const T* range, int count) const {
    AlignedParts parts = split_at_alignment(range, count);
    if (!tail) parts.body_end = parts.head + count - kVectorElements<T>;
    return parts;
  }

  // Calls write(index) for this thread's.
  template <class Write>
  LOSSRT_DEVICE void for_each(AlignedParts parts, int count, Team team, Write write) const {
    const int end = tail ? parts.edges(count) : parts.head;
    LOSSRT_NO_UNROLL
    for (int edge = (head ? 0 : parts.head) + team.rank; edge < end; edge += team.size) {
      write(parts.edge_index(edge));
    }
  }
};

// Copies `count` elements from shared to global memory. Both have the same misalignment.
template <class T>
LOSSRT_DEVICE void flush_range(T* out, const T* shared, int count, Team team, Edges edges) {
  constexpr int kWidth = kVectorElements<T>;
  const AlignedParts parts = edges.parts(out, count);
  for (int i = parts.head + (team.rank * kWidth); i < parts.body_end; i += team.size * kWidth) {
    store_streaming(reinterpret_cast<Bytes16*>(out + i),
                    *reinterpret_cast<const Bytes16*>(shared + i));
  }
  edges.for_each(parts, count, team, [&](int index) { out[index] = shared[index]; });
}

}  // namespace lossrt::kernels
