// Sums over a block, and the kernel that adds up the blocks' totals.
#pragma once

#include "kernels/hardware/collectives.h"
#include "kernels/totals.h"

namespace lossrt::kernels {

// One Total for each warp of the largest block.
constexpr int kBlockSumBytes = kWarpSize * sizeof(Total);

// Every thread gets the result. `scratch` is shared memory that nothing else is using.
template <class T>
LOSSRT_DEVICE T sum_block(T value, T* scratch) {
  value = sum_lanes(value);
  if (lane_index() == 0) scratch[warp_index()] = value;
  sync_block();
  const int warps = block_threads() / kWarpSize;  // a power of two
  return sum_lanes(scratch[lane_index() & (warps - 1)], warps);
}

constexpr int kFinishMaxThreads = 1024;
constexpr int kFinishBatch = 6;  // loads in flight in each thread

struct FinishParams {
  const Total* totals;
  i64 count;
  Total* next_level;  // one for each block; if null, the only block writes `output`
  ScalarOutput output;
};

LOSSRT_DEVICE void finish(const FinishParams& params) {
  // The next kernel's launch takes longer than all of this one, so it begins at once. That kernel
  // waits for this one to end, and so for the one before it too.
  let_next_kernel_start();
  wait_for_previous_kernel();

  const i64 threads = i64{grid_blocks()} * block_threads();
  Total total;
  for (i64 first = (i64{block_index()} * block_threads()) + thread_index(); first < params.count;
       first += kFinishBatch * threads) {
    Array<Total, kFinishBatch> batch;
    LOSSRT_UNROLL
    for (int i = 0; i < kFinishBatch; ++i) {
      if (first + (i * threads) < params.count) batch[i] = params.totals[first + (i * threads)];
    }
    total = total + sum(batch);
  }
  total = block_threads() == kWarpSize
              ? sum_lanes(total)
              : sum_block(total, reinterpret_cast<Total*>(shared_memory()));
  if (thread_index() != 0) return;
  if (params.next_level != nullptr) {
    params.next_level[block_index()] = total;
  } else {
    params.output.write(total);
  }
}

}  // namespace lossrt::kernels
