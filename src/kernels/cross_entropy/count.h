// The divisor of a mean over index targets, which is needed before the first gradient is written.
#pragma once

#include "kernels/cross_entropy/row.h"
#include "kernels/finish.h"

namespace lossrt::kernels::cross_entropy {

constexpr int kMaxWalkThreads = 256;
constexpr int kMaxWalkWarps = kMaxWalkThreads / kWarpSize;

// For a walk's two sums over its block.
struct SumScratch {
  f64 of_count[kMaxWalkWarps];
  Total of_totals[kMaxWalkWarps];
};

constexpr int kCountThreads = 256;
constexpr int kCountBatch = 8;  // targets in flight in each thread
constexpr int kCountTile = kCountThreads * kCountBatch;

struct CountParams {
  Params problem;
  f64* parts;  // one for each block
  i64 tiles_per_batch;
};

// This thread's part of the weights of the kCountBatch * block_threads() rows from `first_row` on.
template <class Real>
LOSSRT_DEVICE Real count_tile(const Params& problem, i64 batch, i64 first_row) {
  const i64 first = first_row + thread_index();
  const i64 step = problem.targets.row_stride * block_threads();
  const int count = static_cast<int>(min<i64>(problem.rows - first, kCountTile));
  Array<i64, kCountBatch> indices;
  const auto load = [&](auto index_type) {
    const auto* targets = problem.targets.row<decltype(index_type)>(batch, first);
    LOSSRT_UNROLL
    for (int i = 0; i < kCountBatch; ++i) {
      indices[i] = i * block_threads() < count ? targets[i * step] : problem.ignore_index;
    }
  };
  if (problem.target_bytes == sizeof(i64)) {
    load(i64{});
  } else if (problem.target_bytes == sizeof(i32)) {
    load(i32{});
  } else {
    load(u8{});
  }
  Array<Real, kCountBatch> shares;
  LOSSRT_UNROLL
  for (int i = 0; i < kCountBatch; ++i) shares[i] = divisor_share<Real>(problem, indices[i]);
  return sum(shares);
}

template <class Real>
LOSSRT_DEVICE void count_weights(const CountParams& params) {
  // The main kernel reads its inputs without waiting, so it must not start before they are ready.
  wait_for_previous_kernel();
  let_next_kernel_start();

  const Params& problem = params.problem;
  f64 weight = 0;
  // Last tile first: the main kernel then finds its first targets still in the cache.
  for (i64 tile = (problem.batches * params.tiles_per_batch) - 1 - block_index(); tile >= 0;
       tile -= grid_blocks()) {
    const i64 batch = problem.batches == 1 ? 0 : tile / params.tiles_per_batch;
    weight +=
        count_tile<Real>(problem, batch, (tile - (batch * params.tiles_per_batch)) * kCountTile);
  }
  weight = sum_block(weight, reinterpret_cast<f64*>(shared_memory()));
  if (thread_index() == 0) params.parts[block_index()] = weight;
}

// A kernel that follows the counting kernel overlaps it, and waits only in `gradient_factor`.
LOSSRT_DEVICE void wait_for_inputs(const Params& params) {
  if (params.counted_parts == 0) wait_for_previous_kernel();
  let_next_kernel_start();
}

// The factor common to all rows' gradients. The whole block calls it, once its first copies are on
// their way.
template <class V, class Real = typename V::Real>
LOSSRT_DEVICE Real gradient_factor(const Params& params, f64* scratch) {
  using T = typename V::Element;
  if (V::has(params, kSoftTargets) || params.loss.divisor.source != Divisor::Source::kWeights) {
    return params.loss.gradient_factor<T>(params.loss.divisor.given<Real>());
  }
  const int parts = params.counted_parts;
  f64 weight = 0;
  if (parts == 0 && params.rows <= kWarpSize) {
    const bool exists = lane_index() < params.rows;
    weight = sum_lanes<f64>(
        exists ? divisor_share<Real>(params, read_index(params, 0, lane_index())) : 0);
  } else if (parts == 0) {
    weight = sum_block<f64>(count_tile<Real>(params, 0, 0), scratch);
  } else {
    wait_for_previous_kernel();
    if (parts <= kWarpSize) {
      weight = sum_lanes(lane_index() < parts ? params.counted_weights[lane_index()] : 0);
    } else {
      for (int i = thread_index(); i < parts; i += block_threads())
        weight += params.counted_weights[i];
      weight = sum_block(weight, scratch);
    }
  }
  return params.loss.gradient_factor<T>(static_cast<Real>(weight));
}

}  // namespace lossrt::kernels::cross_entropy
