// The flat walk: each thread takes a few vectors from each tile of the elements.
#pragma once

#include "kernels/finish.h"
#include "kernels/pointwise/elements.h"

namespace lossrt::kernels::pointwise {

constexpr int kFlatThreads = 256;
constexpr int kFlatBatch = 4;  // loads in flight in each thread, for each tensor
constexpr int kFlatTile = kFlatThreads * kFlatBatch;

struct FlatParams {
  Params problem;
  // The leading columns go as vectors, aligned in every tensor; the others one by one.
  i64 vector_columns;
};

// Columns `first_column` to `end_column` of every row, in units of N elements.
template <class Loss, class T, int N, bool kOneRow, class Real = RealOf<T>>
LOSSRT_DEVICE f64 score_columns(const Params& problem, i64 first_column, i64 end_column,
                                Real factor) {
  // Each vector in flight needs its row too, and there are not registers for that.
  constexpr int kBatch = kOneRow || N == 1 ? kFlatBatch : kFlatBatch / 2;
  constexpr int kTile = kFlatThreads * kBatch;
  const i64 row_units = static_cast<i64>(static_cast<u64>(end_column - first_column) / N);
  const i64 units = problem.rows * row_units;
  f64 loss = 0;
  LOSSRT_NO_UNROLL
  for (i64 first = (i64{block_index()} * kTile) + thread_index(); first < units;
       first += i64{grid_blocks()} * kTile) {
    Array<i64, kBatch> rows{};
    if (!kOneRow && problem.rows != 1) {
      LOSSRT_UNROLL
      for (int i = 0; i < kBatch; ++i) rows[i] = (first + (i * kFlatThreads)) / row_units;
    }
    const auto exists = [&](int i) { return first + (i * kFlatThreads) < units; };
    const auto column = [&](int i) {
      return first_column + ((first + (i * kFlatThreads) - (rows[i] * row_units)) * N);
    };
    Array<Pack<T, N>, kBatch> input;
    Array<Pack<T, N>, kBatch> targets;
    LOSSRT_UNROLL
    for (int i = 0; i < kBatch; ++i) {
      if (!exists(i)) continue;
      input[i] = load_pack<N>(problem.input.at<T>(rows[i], column(i)));
      targets[i] = load_pack<N>(problem.targets.at<T>(rows[i], column(i)));
    }
    Real tile_loss = 0;
    LOSSRT_UNROLL
    for (int i = 0; i < kBatch; ++i) {
      if (!exists(i)) continue;
      tile_loss += score_elements<Loss>(problem, rows[i], column(i), input[i], targets[i], factor);
    }
    loss += tile_loss;
  }
  return loss;
}

template <class Loss, class T>
LOSSRT_DEVICE void flat(const FlatParams& params) {
  using Real = RealOf<T>;
  const Params& problem = params.problem;
  wait_for_previous_kernel();
  let_next_kernel_start();

  Real factor = 0;
  if (problem.gradient.data != nullptr) {
    factor = problem.loss.gradient_factor<T>(problem.loss.divisor.given<Real>());
  }
  constexpr int kWidth = kVectorElements<T>;
  f64 loss = problem.rows == 1
                 ? score_columns<Loss, T, kWidth, true>(problem, 0, params.vector_columns, factor)
                 : score_columns<Loss, T, kWidth, false>(problem, 0, params.vector_columns, factor);
  loss += score_columns<Loss, T, 1, false>(problem, params.vector_columns, problem.columns, factor);

  if (problem.loss.totals == nullptr) return;
  loss = sum_block(loss, reinterpret_cast<f64*>(shared_memory()));
  if (thread_index() == 0) problem.loss.totals[block_index()] = {loss, 0};
}

}  // namespace lossrt::kernels::pointwise
