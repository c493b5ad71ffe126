// One warp's 16 rows of a tile, and their way from the tensor cores' layout to whole cache lines.
#pragma once

#include "kernels/products/hopper/tasks.h"

namespace lossrt::kernels::hopper {

struct WarpTile {
  static constexpr int kLineVectors = 8;
  static constexpr int kLineBytes = kLineVectors * kVectorBytes;
  static constexpr int kRowsAtOnce = kWarpSize / kLineVectors;
  static constexpr int kLinesEach = kWarpRows / kRowsAtOnce;

  struct alignas(kVectorBytes) Room {
    u8 bytes[kWarpRows * (kLineBytes + (8 * sizeof(f32)))];
  };

  // The pairs of T that a lane has in one line of each of its two rows.
  template <class T>
  using Pairs = Array<Array<Pack<T, 2>, kLineBytes / (8 * sizeof(T))>, 2>;

  i32 first_row;
  i32 first_column;
  Room& room;

  // Where the lane's Fragment lies.
  LOSSRT_DEVICE i32 row(int half) const { return first_row + (lane_index() / 4) + (8 * half); }
  LOSSRT_DEVICE i32 column() const { return first_column + (2 * (lane_index() % 4)); }

  // Where its vectors of the first line lie.
  LOSSRT_DEVICE i32 vector_row(int i) const {
    return first_row + (lane_index() / kLineVectors) + (i * kRowsAtOnce);
  }
  template <class T>
  LOSSRT_DEVICE i32 vector_column() const {
    return first_column + (lane_index() % kLineVectors * kVectorElements<T>);
  }

  // Puts one line of each row into the room, where `staged` finds it. The whole warp calls it.
  template <class T>
  LOSSRT_DEVICE void stage(const Pairs<T>& pairs) const {
    sync_warp();
    LOSSRT_UNROLL
    for (int half = 0; half < 2; ++half) {
      LOSSRT_UNROLL
      for (int i = 0; i < kLineBytes / (8 * int{sizeof(T)}); ++i) {
        store_pack(staged<T>(row(half), column() + (8 * i)), pairs[half][i]);
      }
    }
    sync_warp();
  }

  // Columns are those of the first line.
  template <class T>
  LOSSRT_DEVICE T* staged(i32 of_row, i32 of_column) const {
    constexpr int kStride = (kLineBytes / sizeof(T)) + 8;  // so that rows start in different banks
    return reinterpret_cast<T*>(room.bytes) + ((of_row - first_row) * kStride) +
           (of_column - first_column);
  }

  template <class T>
  LOSSRT_DEVICE Pack<T, kVectorElements<T>> staged_vector(int i) const {
    return load_pack<kVectorElements<T>>(staged<T>(vector_row(i), vector_column<T>()));
  }
};

}  // namespace lossrt::kernels::hopper
