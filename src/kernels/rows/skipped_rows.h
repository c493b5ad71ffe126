// Zeroes the gradient of the rows that a wide walk skipped.
//
// DRAM is quickest at pure writes and at an even mix. With half of the rows ignored, as in
// fine-tuning, zeroing them among the others would give it the worst of both.
#pragma once

#include "kernels/elementwise/in_place.h"
#include "kernels/rows/row_loss.h"

namespace lossrt::kernels::rows {

// Launched after the walk, whose rows it does not touch, so it overlaps the walk's last blocks.
template <IndexedLoss V, class T = typename V::Element>
LOSSRT_DEVICE void zero_skipped_rows(const typename V::Params& params) {
  let_next_kernel_start();
  const auto rows = static_cast<u32>(params.rows);
  const auto all_rows = static_cast<u32>(params.batches * params.rows);
  // Every warp looks at the block's next 32 rows, and the block zeroes each of them together.
  for (u64 first = block_index(); first < all_rows; first += u64{grid_blocks()} * kWarpSize) {
    const auto position_of = [&](int lane) { return first + (u64{grid_blocks()} * lane); };
    bool skipped = false;
    if (position_of(lane_index()) < all_rows) {
      const auto own = static_cast<u32>(position_of(lane_index()));
      const auto target = [&] { return read_index(params, own / rows, own % rows); };
      skipped = !make_row<V>(params, own, target).kept;
    }
    LOSSRT_NO_UNROLL
    for (u32 votes = ballot(skipped), lane = 0; votes != 0; votes >>= 1, ++lane) {
      if ((votes & 1) == 0) continue;
      const auto position = static_cast<u32>(position_of(static_cast<int>(lane)));
      zero_range(params.gradient.template row<T>(position / rows, position % rows), params.classes,
                 {thread_index(), block_threads()}, StreamingStore{});
    }
  }
  wait_for_previous_kernel();  // whoever waits for this kernel expects the walk to have ended too
}

}  // namespace lossrt::kernels::rows
