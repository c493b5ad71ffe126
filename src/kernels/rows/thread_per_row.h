// Scores a span with one thread for each row: the shortest rows, in either layout.
#pragma once

#include "kernels/rows/narrow.h"
#include "kernels/rows/sums.h"

namespace lossrt::kernels::rows {

// One row in shared memory. With kPacked its classes are contiguous, so offsets are immediates.
template <class V, bool kPacked>
struct ThreadRow {
  using T = typename V::Element;
  using Real = typename V::Real;
  static constexpr int kLongChunk = 8;

  const SpanParams<typename V::Params>& params;
  u32 logits;
  u32 targets;
  bool aligned;  // every row of the span starts on a vector, and so does its gradient

  // Calls visit(first_class, chunk) for chunks of 8, 4, 2 and 1 classes, so that none is padded.
  template <class Visit>
  LOSSRT_DEVICE void for_each_chunk(Visit visit) const {
    const int classes = V::classes(params.problem);
    LOSSRT_NO_UNROLL
    for (int first = 0; first < (classes & -kLongChunk); first += kLongChunk) {
      visit(first, chunk<kLongChunk>(first));
    }
    if ((classes & 4) != 0) visit(classes & -8, chunk<4>(classes & -8));
    if ((classes & 2) != 0) visit(classes & -4, chunk<2>(classes & -4));
    if ((classes & 1) != 0) visit(classes & -2, chunk<1>(classes & -2));
  }

  LOSSRT_DEVICE Real logit(int of_class) const {
    return load<1>(logits, params.logits, of_class)[0];
  }

  template <int N>
  LOSSRT_DEVICE bool moves_vectors() const {
    return kPacked && N * sizeof(T) >= kVectorBytes && aligned;
  }

 private:
  template <int N>
  LOSSRT_DEVICE Array<Real, N> load(u32 row, const SpanLayout& layout, int first) const {
    const u32 step = kPacked ? u32{sizeof(T)} : layout.class_step;
    const auto at = [&](int i) {
      return reinterpret_cast<const T*>(shared_pointer(row + (first * step)) + (i * step));
    };
    if (moves_vectors<N>()) return unpack(load_pack<N>(at(0)));
    Array<Real, N> values;
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) values[i] = widen(*at(i));
    return values;
  }

  template <int N>
  LOSSRT_DEVICE auto chunk(int first) const {
    return V::template chunk<N>(
        params.problem, load<N>(logits, params.logits, first),
        [&] { return load<N>(targets, params.targets, first); },
        [&](const Real* weights) {
          Array<Real, N> values;
          LOSSRT_UNROLL
          for (int i = 0; i < N; ++i) values[i] = weights[first + i];
          return values;
        });
  }
};

struct ThreadPerRow {
  template <class V, bool kGradient, class Real = typename V::Real>
  static LOSSRT_DEVICE Total score(const SpanParams<typename V::Params>& params, const Span& span,
                                   Real factor) {
    // With so few classes, the loops over them would cost more than the classes do.
    if constexpr (V::kLacksRowOptions && sizeof(typename V::Element) <= sizeof(f32)) {
      if (params.packed && V::classes(params.problem) == 2) {
        return score_rows<typename V::template WithClasses<2>, kGradient, true>(params, span,
                                                                                factor);
      }
      if (params.packed && V::classes(params.problem) == 3) {
        return score_rows<typename V::template WithClasses<3>, kGradient, true>(params, span,
                                                                                factor);
      }
    }
    return params.packed ? score_rows<V, kGradient, true>(params, span, factor)
                         : score_rows<V, kGradient, false>(params, span, factor);
  }

 private:
  template <class V, bool kGradient, bool kPacked, class Real = typename V::Real>
  static LOSSRT_DEVICE Total score_rows(const SpanParams<typename V::Params>& params,
                                        const Span& span, Real factor) {
    using T = typename V::Element;
    const auto& problem = params.problem;
    u32 alignments = span.logits | params.logits.row_step;
    if (V::is_paired(problem)) alignments |= span.targets | params.targets.row_step;
    T* first_out = nullptr;
    u32 gathered = 0;
    const u32 gathered_step = V::classes(problem) * u32{sizeof(T)};
    if constexpr (kGradient) {
      first_out = problem.gradient.template row<T>(span.batch, span.first_row);
      gathered = Span::gathered(params, first_out);
      alignments |= gathered | gathered_step;
    }

    Real loss = 0;
    Real weight = 0;
    LOSSRT_NO_UNROLL
    for (int index = thread_index(); index < span.rows; index += block_threads()) {
      const u32 targets = span.targets + (index * params.targets.row_step);
      const ThreadRow<V, kPacked> classes{params, span.logits + (index * params.logits.row_step),
                                          targets, alignments % kVectorBytes == 0};
      const auto row = make_row<V>(problem, span.first_position(problem) + index, [&] {
        return read_index(shared_pointer(targets), problem.target_bytes);
      });
      const Real target_logit = classes.logit(target_of<V>(row));
      const auto statistics = run_rounds<V>(problem, [&](auto sum, const auto& context) {
        classes.for_each_chunk([&](int first, const auto& chunk) {
          sum.absorb(context, chunk, [&](int i) { return first + i; });
        });
        return sum;
      });
      const auto scored = score_row<V>(problem, row, statistics, target_logit);
      loss += scored.write_outputs();
      weight += row.share;

      if constexpr (kGradient && kPacked) {
        T* const out = reinterpret_cast<T*>(shared_pointer(gathered + (index * gathered_step)));
        write_gradient(classes, row, scored.gradient(factor), out, 1);
      } else if constexpr (kGradient) {
        write_gradient(classes, row, scored.gradient(factor),
                       first_out + (index * problem.gradient.row_stride),
                       problem.gradient.class_stride);
      }
    }
    return {loss, weight};
  }

  template <class V, bool kPacked, class T, class Stride>
  static LOSSRT_DEVICE void write_gradient(const ThreadRow<V, kPacked>& classes,
                                           const typename V::Row& row,
                                           const typename V::Gradient& gradient, T* out,
                                           Stride stride) {
    const auto& problem = classes.params.problem;
    // In shared memory a second store mends the target. In global memory it would be scattered.
    const int target = !V::is_paired(problem) && row.kept ? target_of<V>(row) : -1;
    classes.for_each_chunk([&](int first, const auto& chunk) {
      auto values = gradient(problem, chunk);
      constexpr int N = sizeof values / sizeof(typename V::Real);
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) {
        const auto value = row.kept ? values[i] : 0;
        values[i] = !kPacked && target - first == i ? gradient_at_target<V>(gradient) : value;
      }
      T* next = out + (first * stride);
      if (classes.template moves_vectors<N>()) {
        store_pack(next, pack<T>(values));
        return;
      }
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i, next += stride) *next = round_to<T>(values[i]);
    });
    if (kPacked && target >= 0) out[target] = round_to<T>(gradient_at_target<V>(gradient));
  }
};

}  // namespace lossrt::kernels::rows
