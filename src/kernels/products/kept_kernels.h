// The kernels that take kept_rows.h over all rows.
#pragma once

#include "kernels/products/convert.h"
#include "kernels/products/kept_rows.h"
#include "kernels/products/row_kernels.h"

namespace lossrt::kernels::products {

constexpr int kRowWarps = kRowThreads / kWarpSize;
constexpr int kMostCountingBlocks = 32;  // every warp reads every other's count

LOSSRT_DEVICE int count_bits(u32 bits) {
#if defined(__CUDACC__)
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

LOSSRT_DEVICE i64 warp_in_grid() { return (i64{block_index()} * kRowWarps) + warp_index(); }
LOSSRT_DEVICE i64 grid_warps() { return i64{grid_blocks()} * kRowWarps; }

// Each warp takes consecutive rows. It calls visit(row, target, kept rows before it in the range),
// and returns the number of kept ones.
template <class Real, class Visit>
LOSSRT_DEVICE i32 for_each_row_of_warp(const KeptRows<Real>& rows, Visit visit) {
  const i64 share = round_up<i64>(ceil_div(rows.params.rows, grid_warps()), kWarpSize);
  const i64 end = min((warp_in_grid() + 1) * share, rows.params.rows);
  i32 count = 0;
  for (i64 first = warp_in_grid() * share; first < end; first += kWarpSize) {
    const i64 row = first + lane_index();
    const auto target = row < end ? rows.target(row) : typename KeptRows<Real>::Target{};
    const u32 kept = ballot(target.kept);
    if (row < end) visit(row, target, count + count_bits(kept & ((1U << lane_index()) - 1)));
    count += count_bits(kept);
  }
  return count;
}

template <class T>
LOSSRT_DEVICE void count_kept(const KeptParams& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const i32 count = for_each_row_of_warp(KeptRows<RealOf<T>>{params}, [](i64, auto, i32) {});
  if (lane_index() == 0) params.counts[warp_in_grid()] = count;
}

// On the same grid.
template <class T>
LOSSRT_DEVICE void pack_kept(const KeptParams& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  i32 before = 0;
  i32 kept = 0;
  for (i64 warp = lane_index(); warp < grid_warps(); warp += kWarpSize) {
    kept += params.counts[warp];
    if (warp < warp_in_grid()) before += params.counts[warp];
  }
  before = sum_lanes(before);
  kept = sum_lanes(kept);
  if (first_row() == 0) *params.all_kept = kept;

  const KeptRows<RealOf<T>> rows{params};
  for_each_row_of_warp(rows, [&](i64 row, const auto& target, i32 earlier) {
    rows.place(row, target, before + earlier, kept);
  });
  for (i64 slot = kept + first_row(); slot < params.slots; slot += row_step()) {
    rows.pad(static_cast<i32>(slot));
  }
}

template <class T>
LOSSRT_DEVICE void unpack_kept(const KeptParams& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  for (i64 row = first_row(); row < params.rows; row += row_step()) {
    KeptRows<RealOf<T>>{params}.write_outputs(row);
  }
}

// A warp for each row.
template <class T>
LOSSRT_DEVICE void pull_rows(const PullParams& params) {
  constexpr int kStep = kWarpSize * kConvertWidth;
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (warp_in_grid() >= params.to.rows) return;
  params.with_row<T>(warp_in_grid(), [&]<class From, class To>(const From* from, To* to,
                                                               auto fill) {
    for (i64 first = lane_index() * kConvertWidth; first < params.to.columns;
         first += kConvertBatch * kStep) {
      const auto count = [&](int i) {
        return static_cast<int>(min<i64>(params.to.columns - first - (i * kStep), kConvertWidth));
      };
      Array<Pack<From, kConvertWidth>, kConvertBatch> packs{};
      LOSSRT_UNROLL
      for (int i = 0; i < kConvertBatch; ++i) {
        if (from != nullptr && count(i) > 0)
          packs[i] = load_some(from + first + (i * kStep), count(i));
      }
      LOSSRT_UNROLL
      for (int i = 0; i < kConvertBatch; ++i) {
        if (count(i) <= 0) continue;
        To* const place = to + first + (i * kStep);
        auto values = unpack(packs[i]);
        const auto earlier = unpack(load_some(place, params.accumulate ? count(i) : 0));
        LOSSRT_UNROLL
        for (int j = 0; j < kConvertWidth; ++j) {
          values[j] = (from != nullptr ? values[j] : fill) + earlier[j];
        }
        store_some(place, count(i), pack<To>(values));
      }
    }
  });
}

}  // namespace lossrt::kernels::products
