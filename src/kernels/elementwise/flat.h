// The flat walk: each warp takes tiles of the elements, and each of its lanes a few units of a
// tile.
#pragma once

#include "kernels/elementwise/problem.h"
#include "kernels/finish.h"

namespace lossrt::kernels::pointwise {

constexpr int kFlatMaxThreads = 256;  // on an H100, 128 take 3% longer on small runs
constexpr int kFlatBatch = 4;         // loads in flight in each thread, for each tensor

struct FlatParams {
  // The leading columns go in units of a vector's size; the others one by one.
  i64 vector_columns;
  bool interleaved;  // the vectors are not aligned in every tensor
  bool dense;        // one aligned row, and no extras
  bool prefetch;     // a dense run's first tiles, while the previous kernel ends
  Params problem;
};

// A warp's units, dealt out element by element. That coalesces at any alignment.
struct Interleaved {
  template <int N, class T>
  static LOSSRT_DEVICE Pack<T, N> load(const T* from) {
    Pack<T, N> packed;
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) packed.at[i] = from[i * kWarpSize];
    return packed;
  }
  template <class T, int N>
  static LOSSRT_DEVICE void store(T* to, Pack<T, N> packed) {
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) to[i * kWarpSize] = packed.at[i];
  }
};

// This thread's first unit. Its others in that tile follow a warp apart.
LOSSRT_DEVICE i64 first_unit(int batch) {
  const int warp_start = thread_index() - lane_index();
  return (((i64{block_index()} * block_threads()) + warp_start) * batch) + lane_index();
}

// Columns `first_column` to `end_column` of every row, in units of N elements.
template <class Variant, int N, bool kDense, class Spacing = Adjacent, class T = Variant::Element,
          class Real = RealOf<T>>
LOSSRT_DEVICE f64 score_columns(const Params& problem, i64 first_column, i64 end_column,
                                Real factor) {
  // Each vector in flight needs its row too, and there are not registers for that.
  constexpr int kBatch = kDense || N == 1 ? kFlatBatch : kFlatBatch / 2;
  const i64 row_units = static_cast<i64>(static_cast<u64>(end_column - first_column) / N);
  const i64 units = kDense ? row_units : problem.rows * row_units;
  f64 loss = 0;
  LOSSRT_NO_UNROLL
  for (i64 first = first_unit(kBatch); first < units;
       first += i64{grid_blocks()} * block_threads() * kBatch) {
    const auto exists = [&](int i) { return first + (i * kWarpSize) < units; };
    const auto unit = [&](int i, i64 row) {
      const i64 in_row = first + (i * kWarpSize) - (row * row_units);
      const int lane = kSameType<Spacing, Interleaved> ? lane_index() : 0;
      return Unit<N, Spacing>{row, first_column + ((in_row - lane) * N) + lane};
    };
    Array<i64, kBatch> rows{};
    if (!kDense && problem.rows != 1) {
      LOSSRT_UNROLL
      for (int i = 0; i < kBatch; ++i) rows[i] = (first + (i * kWarpSize)) / row_units;
    }
    Array<Inputs<T, N>, kBatch> inputs{};
    LOSSRT_UNROLL
    for (int i = 0; i < kBatch; ++i) {
      if (exists(i)) inputs[i].template load<typename Variant::Loss>(problem, unit(i, rows[i]));
    }
    Real tile_loss = 0;
    if constexpr (kDense) {
      LOSSRT_UNROLL
      for (int i = 0; i < kBatch; ++i) {
        if (exists(i))
          tile_loss += score_elements<Variant, false>(problem, unit(i, 0), inputs[i], factor);
      }
    } else {
      // With its extras a unit is much code, so there is one copy, and the units move up to it.
      LOSSRT_NO_UNROLL
      for (int i = 0; i < kBatch && exists(i); ++i) {
        tile_loss += score_elements<Variant, true>(problem, unit(i, rows[0]), inputs[0], factor);
        LOSSRT_UNROLL
        for (int later = 1; later < kBatch; ++later) {
          rows[later - 1] = rows[later];
          inputs[later - 1] = inputs[later];
        }
      }
    }
    loss += tile_loss;
  }
  return loss;
}

template <class T>
LOSSRT_DEVICE void prefetch_first_tile(const FlatParams& params) {
  LOSSRT_UNROLL
  for (int i = 0; i < kFlatBatch; ++i) {
    const i64 column = (first_unit(kFlatBatch) + (i * kWarpSize)) * kVectorElements<T>;
    if (column >= params.vector_columns) continue;
    prefetch(params.problem.input.at<T>(0, column));
    prefetch(params.problem.targets.at<T>(0, column));
  }
}

template <class Variant, class T = Variant::Element>
LOSSRT_DEVICE void flat(const FlatParams& params) {
  using Real = RealOf<T>;
  const Params& problem = params.problem;
  if (params.prefetch) prefetch_first_tile<T>(params);
  wait_for_previous_kernel();
  let_next_kernel_start();

  const Real factor =
      Variant::kGradient ? problem.loss.gradient_factor<T>(problem.loss.divisor.given<Real>()) : 0;
  constexpr int kWidth = kVectorElements<T>;
  const i64 columns = params.vector_columns;
  f64 loss = 0;
  if constexpr (kIsRare<typename Variant::Loss>) {
    loss = score_columns<Variant, kWidth, false>(problem, 0, columns, factor);
  } else if (params.dense) {  // first, so that a small run does not wait for distant code
    loss = score_columns<Variant, kWidth, true>(problem, 0, columns, factor);
  } else {
    loss = params.interleaved
               ? score_columns<Variant, kWidth, false, Interleaved>(problem, 0, columns, factor)
               : score_columns<Variant, kWidth, false>(problem, 0, columns, factor);
  }
  if (params.vector_columns != problem.columns) {
    loss +=
        score_columns<Variant, 1, false>(problem, params.vector_columns, problem.columns, factor);
  }

  if (problem.loss.totals == nullptr) return;
  loss = sum_block(loss, reinterpret_cast<f64*>(shared_memory()));
  if (thread_index() == 0) problem.loss.totals[block_index()] = {loss, 0};
}

}  // namespace lossrt::kernels::pointwise
