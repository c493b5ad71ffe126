// Copies a matrix from one of a plan's two types to either: its dtype, or Real.
#pragma once

#include "kernels/hardware/primitives.h"
#include "kernels/products/matrix.h"

namespace lossrt::kernels::products {

constexpr int kConvertThreads = 256;
constexpr int kConvertBatch = 4;  // loads in flight in each thread
constexpr int kConvertWidth = 4;  // elements in a pack
constexpr int kConvertTile = kConvertThreads * kConvertBatch;

// The extents are those of `to`.
struct ConvertParams {
  Matrix from;  // zeros if its data is null
  Matrix to;
  bool in_place = false;  // it narrows, and each row starts where it did

  LOSSRT_DEVICE i64 packs_per_row() const { return ceil_div<i64>(to.columns, kConvertWidth); }
  LOSSRT_DEVICE i64 packs() const { return to.rows * packs_per_row(); }

  // What a block takes at a time. In place, a row has to be one block's, from left to right.
  LOSSRT_DEVICE i64 packs_per_turn() const {
    return in_place ? round_up<i64>(kConvertTile, packs_per_row()) : kConvertTile;
  }
};

// `count` elements, as one access where they are a whole and aligned pack.
template <class T>
LOSSRT_DEVICE Pack<T, kConvertWidth> load_some(const T* from, int count) {
  if (count == kConvertWidth && misalignment(from, kPackAlignment<T, kConvertWidth>) == 0) {
    return load_pack<kConvertWidth>(from);
  }
  Pack<T, kConvertWidth> packed{};
  LOSSRT_UNROLL
  for (int i = 0; i < kConvertWidth; ++i) {
    if (i < count) packed.at[i] = from[i];
  }
  return packed;
}

template <class T>
LOSSRT_DEVICE void store_some(T* to, int count, Pack<T, kConvertWidth> packed) {
  if (count == kConvertWidth && misalignment(to, kPackAlignment<T, kConvertWidth>) == 0) {
    store_pack(to, packed);
    return;
  }
  LOSSRT_UNROLL
  for (int i = 0; i < kConvertWidth; ++i) {
    if (i < count) to[i] = packed.at[i];
  }
}

// The block converts up to kConvertTile of the packs from `first` to `end`.
template <class From, class To>
LOSSRT_DEVICE void convert_tile(const ConvertParams& params, i64 first, i64 end) {
  Array<Pack<From, kConvertWidth>, kConvertBatch> packs{};
  Array<To*, kConvertBatch> places{};
  Array<int, kConvertBatch> counts{};
  LOSSRT_UNROLL
  for (int i = 0; i < kConvertBatch; ++i) {
    const i64 index = first + (i * kConvertThreads) + thread_index();
    if (index >= end) continue;
    const i64 row = index / params.packs_per_row();
    const i64 column = (index - (row * params.packs_per_row())) * kConvertWidth;
    places[i] = params.to.at<To>(row, column);
    counts[i] = static_cast<int>(min<i64>(params.to.columns - column, kConvertWidth));
    if (params.from.data != nullptr) {
      packs[i] = load_some(params.from.at<From>(row, column), counts[i]);
    }
  }
  sync_block();  // in place, a store lands on what this tile or an earlier one has read
  LOSSRT_UNROLL
  for (int i = 0; i < kConvertBatch; ++i) {
    store_some(places[i], counts[i], pack<To>(unpack(packs[i])));
  }
}

template <class T>
LOSSRT_DEVICE void convert(const ConvertParams& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  with_types_of<T>(params.from, params.to, [&](auto from, auto to) {
    const i64 turn = params.packs_per_turn();
    for (i64 begin = block_index() * turn; begin < params.packs(); begin += grid_blocks() * turn) {
      const i64 end = min(begin + turn, params.packs());
      for (i64 first = begin; first < end; first += kConvertTile) {
        convert_tile<decltype(from), decltype(to)>(params, first, end);
      }
    }
  });
}

}  // namespace lossrt::kernels::products
