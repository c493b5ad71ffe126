// One row of a margin loss, as a team sweeps it. A second sweep finds it in the caches.
#pragma once

#include "kernels/hardware/vector_stores.h"
#include "kernels/rows/team.h"
#include "kernels/totals.h"

namespace lossrt::kernels::margin {

// X(name, Loss), in the order of their lossrt_loss values.
#define LOSSRT_MARGINS(X)                \
  X(multi_margin, MultiMargin)           \
  X(multilabel_margin, MultilabelMargin) \
  X(cosine_embedding, CosineEmbedding)   \
  X(triplet_margin, TripletMargin)

constexpr int kBatch = 2;  // vectors of each tensor that a thread has in flight

struct Params {
  Array<const void*, 3> inputs;  // the input, the others and the negatives
  Array<void*, 3> gradients;     // each optional
  rows::Integers targets;        // or labels
  const void* class_weights;
  i64* invalid_count;
  LossParams loss;
  i64 rows;
  i32 columns;
  i32 team_threads;
  bool has_vectors;  // every row of every tensor is whole, aligned vectors
  bool squares, swaps;
  Constant margin, eps;
  f64 p;
};

template <class T, class Team, class Real = RealOf<T>>
class Row {
 public:
  static constexpr int kWidth = kVectorElements<T>;
  template <int K>
  using Values = Array<Array<Real, kWidth>, K>;

  // A team beyond the last row has no columns, and only keeps its warp company.
  LOSSRT_DEVICE Row(const Params& of_run, Team of_threads, i64 position)
      : params(of_run),
        team(of_threads),
        index(min(position, params.rows - 1)),
        columns(position < params.rows ? params.columns : 0) {}

  LOSSRT_DEVICE bool is_leader() const { return team.rank == 0 && columns != 0; }
  LOSSRT_DEVICE bool has_gradient() const { return params.gradients[0] != nullptr; }
  // What the row's slopes are multiplied by.
  LOSSRT_DEVICE Real factor() const {
    const LossParams& loss = params.loss;
    const Real common = loss.gradient_factor<T>(loss.divisor.given<Real>());
    return loss.upstreams == nullptr ? common
                                     : weigh(common, loss.load<T>(loss.upstreams, index)[0]);
  }

  // For a loss whose sweep waits for its target, and then for the target's score.
  LOSSRT_DEVICE void prefetch_start() const {
    const int first = team.rank * (128 / int{sizeof(T)});
    if (first < columns) prefetch(input(0) + first);
  }
  LOSSRT_DEVICE Real score(i64 column) const { return widen(input(0)[column]); }
  // After the sweep's own value there, since the same thread writes both.
  LOSSRT_DEVICE bool owns(i64 column) const {
    return column < columns && (column / kWidth & (team.size - 1)) == team.rank;
  }
  LOSSRT_DEVICE void set_gradient(i64 column, Real value) const {
    gradient(0)[column] = round_to<T>(value);
  }

  // Calls visit(values, first, count) for this thread's vectors of the first K inputs. Which thread
  // has a column does not depend on the alignment.
  template <int K, class Visit>
  LOSSRT_DEVICE void sweep(Visit visit) const {
    const int step = team.size * kWidth;
    LOSSRT_NO_UNROLL
    for (int start = team.rank * kWidth; start < columns; start += kBatch * step) {
      Array<Array<Pack<T, kWidth>, K>, kBatch> packs{};
      const auto load_all = [&](auto load) {
        LOSSRT_UNROLL
        for (int i = 0; i < kBatch * K; ++i) {
          const int first = start + (i / K * step);
          if (first < columns) load(packs[i / K][i % K], input(i % K) + first, columns - first);
        }
      };
      if (params.has_vectors) {
        load_all([](auto& to, const T* from, int) { to = load_pack<kWidth>(from); });
      } else {
        load_all([](auto& to, const T* from, int count) {
          LOSSRT_UNROLL
          for (int i = 0; i < kWidth; ++i) to.at[i] = from[i < count ? i : 0];
        });
      }
      // One copy of the loss's code serves the batch.
      LOSSRT_NO_UNROLL
      for (int first = start; first < min(start + (kBatch * step), columns); first += step) {
        Values<K> values;
        LOSSRT_UNROLL
        for (int k = 0; k < K; ++k) values[k] = unpack(packs[0][k]);
        visit(values, first, min(columns - first, kWidth));
        static_assert(kBatch == 2);
        packs[0] = packs[1];
      }
    }
  }

  // The team's N sums of what add(sums, the K inputs at a column) adds.
  template <int K, int N, class Term = Real, class AddTerms>
  LOSSRT_DEVICE Array<Term, N> sum(AddTerms add) const {
    Array<f64, N> totals{};
    sweep<K>([&](const Values<K>& values, int /*first*/, int count) {
      Array<Term, N> part{};
      LOSSRT_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        if (i < count) add(part, at_column(values, i));
      }
      LOSSRT_UNROLL
      for (int n = 0; n < N; ++n) totals[n] += part[n];
    });
    Array<Term, N> own;
    LOSSRT_UNROLL
    for (int n = 0; n < N; ++n) own[n] = static_cast<Term>(totals[n]);
    return team.reduce(own, rows::Add{});
  }

  // Writes the K gradients that slopes(the K inputs at a column) gives.
  template <int K, class Slopes>
  LOSSRT_DEVICE void differentiate(Slopes slopes) const {
    sweep<K>([&](Values<K> values, int first, int count) {
      LOSSRT_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        const Array<Real, K> own = slopes(at_column(values, i));
        LOSSRT_UNROLL
        for (int k = 0; k < K; ++k) values[k][i] = own[k];
      }
      LOSSRT_UNROLL
      for (int k = 0; k < K; ++k) store(k, first, count, values[k]);
    });
  }

  // To a gradient, if the run has it.
  LOSSRT_DEVICE void store(int which, int first, int count,
                           const Array<Real, kWidth>& values) const {
    if (params.gradients[which] == nullptr) return;
    const Pack<T, kWidth> packed = pack<T>(values);
    // On a GPU, the gradient must not take the row's place in the caches.
    if constexpr (!kSameType<Team, rows::OneThread>) {
      if (params.has_vectors) return StreamingStore{}(gradient(which) + first, packed);
    }
    LOSSRT_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      if (i < count) gradient(which)[first + i] = packed.at[i];
    }
  }

  // Returns the thread's part of the sum over rows.
  LOSSRT_DEVICE Real conclude(Real loss, bool is_valid = true) const {
    if (!is_leader()) return 0;
    if (!is_valid) {
      loss = not_a_number<Real>();
      if (params.invalid_count != nullptr) increment(params.invalid_count);
    }
    if (params.loss.unreduced != nullptr) params.loss.store_unreduced<T, 1>(index, {{loss}});
    return loss;
  }

  const Params& params;
  Team team;
  i64 index;
  int columns;

 private:
  LOSSRT_DEVICE const T* input(int which) const {
    return static_cast<const T*>(params.inputs[which]) + (index * params.columns);
  }
  LOSSRT_DEVICE T* gradient(int which) const {
    return static_cast<T*>(params.gradients[which]) + (index * params.columns);
  }

  template <int K>
  static LOSSRT_DEVICE Array<Real, K> at_column(const Values<K>& values, int i) {
    Array<Real, K> column;
    LOSSRT_UNROLL
    for (int k = 0; k < K; ++k) column[k] = values[k][i];
    return column;
  }
};

// The kernel: teams take rows in turns.
template <class Loss, class T>
LOSSRT_DEVICE void score_rows(const Params& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const rows::ReducingTeam team{params.team_threads};
  const int teams = block_threads() / team.size;
  f64 loss = 0;
  LOSSRT_NO_UNROLL
  for (i64 first = i64{block_index()} * teams; first < params.rows;
       first += i64{grid_blocks()} * teams) {
    loss +=
        Loss::score(Row<T, rows::ReducingTeam>(params, team, first + (thread_index() / team.size)));
  }
  if (params.loss.totals == nullptr) return;
  loss = rows::ReducingTeam{}.reduce(loss, rows::Add{});
  if (thread_index() == 0) params.loss.totals[block_index()] = {loss, 0};
}

}  // namespace lossrt::kernels::margin
