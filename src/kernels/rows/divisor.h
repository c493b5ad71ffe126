// A mean's divisor where rows can be left out, which is needed before the first gradient is
// written.
#pragma once

#include "kernels/finish.h"
#include "kernels/rows/row_loss.h"

namespace lossrt::kernels::rows {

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

// Beside a short row an i64 target is much of the traffic, so the count can leave it as one byte.
constexpr i32 kCompactInvalid = 254;  // also the most classes that allows
constexpr i32 kCompactIgnored = 255;

struct CountParams {
  DivisorRule rule;
  i64 batches;
  i64 rows;
  i64 tiles_per_batch;
  f64* parts;     // one for each block
  u8* compacted;  // dense; may be null
};

// This thread's part of the weights of the next kCountBatch * block_threads() of a batch's `rows`.
template <class Real>
LOSSRT_DEVICE Real count_tile(const DivisorRule& rule, i64 batch, i64 first_row, i64 rows,
                              u8* compacted = nullptr) {
  const i64 first = first_row + thread_index();
  const i64 step = rule.indices.row_stride * block_threads();
  const int count = static_cast<int>(min<i64>(rows - first, kCountTile));
  Array<i64, kCountBatch> indices;
  const auto load = [&](auto index_type) {
    const auto* targets = rule.indices.row<decltype(index_type)>(batch, first);
    LOSSRT_UNROLL
    for (int i = 0; i < kCountBatch; ++i) {
      indices[i] = i * block_threads() < count ? targets[i * step] : rule.ignore_index;
    }
  };
  if (rule.index_bytes == sizeof(i64)) {
    load(i64{});
  } else if (rule.index_bytes == sizeof(i32)) {
    load(i32{});
  } else {
    load(u8{});
  }
  Array<Real, kCountBatch> shares;
  LOSSRT_UNROLL
  for (int i = 0; i < kCountBatch; ++i) shares[i] = rule.share<Real>(indices[i]);
  if (compacted != nullptr) {
    LOSSRT_UNROLL
    for (int i = 0; i < kCountBatch; ++i) {
      if (i * kCountThreads >= count) continue;
      compacted[(batch * rows) + first + (i * kCountThreads)] =
          static_cast<u8>(indices[i] == rule.ignore_index ? kCompactIgnored
                                                          : min<u64>(indices[i], kCompactInvalid));
    }
  }
  return sum(shares);
}

template <class Real>
LOSSRT_DEVICE void count_weights(const CountParams& params) {
  // The main kernel reads its inputs without waiting, so it must not start before they are ready.
  wait_for_previous_kernel();
  let_next_kernel_start();

  f64 weight = 0;
  // Last tile first: the main kernel then finds its first targets still in the cache.
  for (i64 tile = (params.batches * params.tiles_per_batch) - 1 - block_index(); tile >= 0;
       tile -= grid_blocks()) {
    const i64 batch = params.batches == 1 ? 0 : tile / params.tiles_per_batch;
    const i64 first_row = (tile - (batch * params.tiles_per_batch)) * kCountTile;
    weight += count_tile<Real>(params.rule, batch, first_row, params.rows, params.compacted);
  }
  weight = sum_block(weight, reinterpret_cast<f64*>(shared_memory()));
  if (thread_index() == 0) params.parts[block_index()] = weight;
}

// A kernel that follows the counting kernel overlaps it, and waits only in `gradient_factor`.
LOSSRT_DEVICE void wait_for_inputs(const Problem& problem) {
  if (problem.counted_parts == 0 || problem.targets_compacted) wait_for_previous_kernel();
  let_next_kernel_start();
}

// The factor common to all rows' gradients. The whole block calls it, once its first copies are on
// their way.
template <class V, class Real = typename V::Real>
LOSSRT_DEVICE Real gradient_factor(const typename V::Params& params, f64* scratch) {
  using T = typename V::Element;
  const Problem& problem = params;
  if (problem.loss.divisor.source != Divisor::Source::kWeights) {
    return problem.loss.gradient_factor<T>(problem.loss.divisor.given<Real>());
  }
  const DivisorRule rule = params.divisor_rule();
  const int parts = problem.counted_parts;
  f64 weight = 0;
  if (parts == 0 && problem.rows <= kWarpSize) {
    weight =
        sum_lanes<f64>(lane_index() < problem.rows ? rule.share_of_row<Real>(0, lane_index()) : 0);
  } else if (parts == 0) {
    weight = sum_block<f64>(count_tile<Real>(rule, 0, 0, problem.rows), scratch);
  } else {
    wait_for_previous_kernel();
    if (parts <= kWarpSize) {
      weight = sum_lanes(lane_index() < parts ? problem.counted_weights[lane_index()] : 0);
    } else {
      for (int i = thread_index(); i < parts; i += block_threads()) {
        weight += problem.counted_weights[i];
      }
      weight = sum_block(weight, scratch);
    }
  }
  return problem.loss.gradient_factor<T>(static_cast<Real>(weight));
}

}  // namespace lossrt::kernels::rows
