// The strided walk, for classes on a middle axis: neighbouring threads take neighbouring rows, so
// every class is one coalesced access. The gradient reads the logits again, from the cache.
#pragma once

#include "kernels/rows/divisor.h"
#include "kernels/rows/segment.h"

namespace lossrt::kernels::rows {

constexpr int kStridedThreads = 128;
constexpr int kStridedClasses = 8;  // loads in flight in each thread

// Rows for each thread: one 8-byte access, unless the variant needs the registers.
LOSSRT_DEVICE constexpr int strided_rows(int element_bytes, bool is_plain) {
  return is_plain ? 8 / element_bytes : 1;
}

template <class Params>
struct StridedParams {
  Params problem;
  i32 lanes_log2;  // lanes that share a row's classes
};

// A few neighbouring rows of one tensor.
template <class T, int kRows>
class Columns {
 public:
  using Real = RealOf<T>;
  using Tile = Array<Pack<T, kRows>, kStridedClasses>;

  LOSSRT_DEVICE Columns(const Tensor& tensor, i64 batch, i64 first_row, int rows)
      : first_(tensor.row<T>(batch, first_row)),
        stride_(tensor.class_stride),
        rows_(rows),
        whole_(rows == kRows && misalignment(first_, sizeof(T) * kRows) == 0 &&
               stride_ % kRows == 0) {}

  LOSSRT_DEVICE T at(int row, int of_class) const { return first_[(of_class * stride_) + row]; }

  // Classes past `count` are zero.
  LOSSRT_DEVICE Tile load(i64 first_class, int count) const {
    Tile tile{};
    const T* from = first_ + (first_class * stride_);
    if (whole_) {
      LOSSRT_UNROLL
      for (int i = 0; i < kStridedClasses; ++i) {
        if (i < count) tile[i] = load_pack<kRows>(from + (i * stride_));
      }
    } else {
      LOSSRT_UNROLL
      for (int i = 0; i < kStridedClasses * kRows; ++i) {
        if (i / kRows < count && i % kRows < rows_) {
          tile[i / kRows].at[i % kRows] = from[(i / kRows * stride_) + (i % kRows)];
        }
      }
    }
    return tile;
  }

  LOSSRT_DEVICE void store(i64 first_class, int count,
                           const Array<Array<Real, kRows>, kStridedClasses>& values) const {
    T* to = first_ + (first_class * stride_);
    if (whole_) {
      LOSSRT_UNROLL
      for (int i = 0; i < kStridedClasses; ++i) {
        if (i < count) store_pack(to + (i * stride_), pack<T>(values[i]));
      }
    } else {
      LOSSRT_UNROLL
      for (int i = 0; i < kStridedClasses * kRows; ++i) {
        if (i / kRows < count && i % kRows < rows_) {
          to[(i / kRows * stride_) + (i % kRows)] = round_to<T>(values[i / kRows][i % kRows]);
        }
      }
    }
  }

  static LOSSRT_DEVICE Array<Real, kStridedClasses> row_of(const Tile& tile, int row) {
    Array<Real, kStridedClasses> values;
    LOSSRT_UNROLL
    for (int i = 0; i < kStridedClasses; ++i) values[i] = unpack(tile[i])[row];
    return values;
  }

 private:
  T* first_;
  i64 stride_;
  int rows_;
  bool whole_;
};

// Scores `rows` neighbouring rows, of which none may exist. The whole warp calls it.
template <class V, int kRows, class Real = typename V::Real>
LOSSRT_DEVICE Total score_columns(const typename V::Params& problem, i64 batch, i64 first_row,
                                  int rows, Team team, Real factor) {
  using T = typename V::Element;
  using Rows = Columns<T, kRows>;
  const Rows logits(problem.logits, batch, first_row, rows);

  // Calls visit(first_class, count, chunk_of_row) for each of this lane's chunks of classes.
  const auto for_each_chunk = [&](auto visit) {
    LOSSRT_NO_UNROLL
    for (u32 first = team.rank * kStridedClasses; first < static_cast<u32>(V::classes(problem));
         first += team.size * kStridedClasses) {
      const int count = min(kStridedClasses, V::classes(problem) - static_cast<int>(first));
      const auto tile = logits.load(first, count);
      typename Rows::Tile soft{};
      if (V::is_paired(problem)) {
        soft = Rows(problem.targets, batch, first_row, rows).load(first, count);
      }
      visit(static_cast<int>(first), count, [&](int row) {
        return V::template chunk<kStridedClasses>(
            problem, Rows::row_of(tile, row), [&] { return Rows::row_of(soft, row); },
            [&](const Real* weights) {
              Array<Real, kStridedClasses> values{};
              LOSSRT_UNROLL
              for (int i = 0; i < kStridedClasses; ++i) {
                if (i < count) values[i] = weights[first + i];
              }
              return values;
            });
      });
    }
  };

  // Loaded here and used after the classes, so that the two latencies overlap.
  Array<i64, kRows> indices{};
  LOSSRT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    if (!V::is_paired(problem) && r < rows) indices[r] = read_index(problem, batch, first_row + r);
  }

  Array<LongSum<typename V::Statistics>, kRows> statistics;
  for_each_chunk([&](int first, int count, auto chunk_of_row) {
    LOSSRT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      auto chunk = chunk_of_row(r);
      chunk.mask_from(count);
      statistics[r].step(problem).absorb(problem, chunk, [&](int i) { return first + i; });
    }
  });

  Real loss = 0;
  Real weight = 0;
  Array<typename V::Gradient, kRows> gradients{};
  Array<i32, kRows> targets{};
  Array<bool, kRows> kept{};
  LOSSRT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const auto merged = merge_lanes(problem, statistics[r].result(problem), team.size);
    if (r >= rows) continue;
    const auto row =
        make_row<V>(problem, (batch * problem.rows) + first_row + r, [&] { return indices[r]; });
    const auto scored = score_row<V>(problem, row, merged, widen(logits.at(r, target_of<V>(row))));
    if (team.rank == 0) {
      loss += scored.write_outputs();
      weight += row.share;
    }
    if (problem.gradient.data != nullptr) gradients[r] = scored.gradient(factor);
    targets[r] = V::is_paired(problem) ? -1 : target_of<V>(row);
    kept[r] = row.kept;
  }
  if (problem.gradient.data == nullptr) return {loss, weight};

  sync_warp();  // every lane has read the target's logit before any overwrites it in place
  const Rows out(problem.gradient, batch, first_row, rows);
  for_each_chunk([&](int first, int count, auto chunk_of_row) {
    Array<Array<Real, kRows>, kStridedClasses> values;
    LOSSRT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const auto formula = gradients[r](problem, chunk_of_row(r));
      LOSSRT_UNROLL
      for (int i = 0; i < kStridedClasses; ++i) {
        const Real value =
            targets[r] - first == i ? gradient_at_target<V>(gradients[r]) : formula[i];
        values[i][r] = kept[r] ? value : 0;
      }
    }
    out.store(first, count, values);
  });
  return {loss, weight};
}

template <RowLoss V>
LOSSRT_DEVICE void strided(const StridedParams<typename V::Params>& params) {
  static_assert(!V::kTwoRounds);
  constexpr int kRows = strided_rows(sizeof(typename V::Element), V::kIsPlain);
  const auto& problem = params.problem;
  auto& scratch = *reinterpret_cast<SumScratch*>(shared_memory());
  wait_for_inputs(problem);
  const auto factor =
      problem.gradient.data != nullptr ? gradient_factor<V>(problem, scratch.of_count) : 0;

  const Team team{thread_index() & ((1 << params.lanes_log2) - 1), 1 << params.lanes_log2};
  const int tile_rows = (kStridedThreads >> params.lanes_log2) * kRows;
  const i64 tiles_per_batch = ceil_div<i64>(problem.rows, tile_rows);
  Total total;
  LOSSRT_NO_UNROLL
  for (i64 tile = block_index(); tile < problem.batches * tiles_per_batch; tile += grid_blocks()) {
    const i64 batch = problem.batches == 1 ? 0 : tile / tiles_per_batch;
    const i64 first_row = min(((tile - (batch * tiles_per_batch)) * tile_rows) +
                                  ((thread_index() >> params.lanes_log2) * kRows),
                              problem.rows);
    const int rows = static_cast<int>(min<i64>(problem.rows - first_row, kRows));
    total = total + score_columns<V, kRows>(problem, batch, first_row, rows, team, factor);
  }

  if (problem.loss.totals == nullptr) return;
  total = sum_block(total, scratch.of_totals);
  if (thread_index() == 0) problem.loss.totals[block_index()] = total;
}

}  // namespace lossrt::kernels::rows
