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
    return params.packed ? score_few<V, kGradient, true>(params, span, factor)
                         : score_few<V, kGradient, false>(params, span, factor);
  }

 private:
  // With so few classes, the loops over them would cost more than the classes do.
  template <class V, bool kGradient, bool kPacked, int kClasses = 2, class Real = typename V::Real>
  static LOSSRT_DEVICE Total score_few(const SpanParams<typename V::Params>& params,
                                       const Span& span, Real factor) {
    if constexpr (V::kLacksRowOptions && sizeof(typename V::Element) <= sizeof(f32) &&
                  kClasses <= (kPacked ? 3 : 4)) {
      using Fixed = typename V::template WithClasses<kClasses>;
      return V::classes(params.problem) == kClasses
                 ? score_rows<Fixed, kGradient, kPacked>(params, span, factor)
                 : score_few<V, kGradient, kPacked, kClasses + 1>(params, span, factor);
    } else {
      return score_rows<V, kGradient, kPacked>(params, span, factor);
    }
  }

  template <class V, bool kGradient, bool kPacked, class Real = typename V::Real>
  static LOSSRT_DEVICE Total score_rows(const SpanParams<typename V::Params>& params,
                                        const Span& span, Real factor) {
    using T = typename V::Element;
    const auto& problem = params.problem;
    u32 alignments = span.logits | params.logits.row_step;
    if (V::is_paired(problem)) alignments |= span.targets | params.targets.row_step;
    u32 gathered = 0;
    const u32 gathered_step =
        kPacked ? V::classes(problem) * u32{sizeof(T)} : params.gradient.row_step;
    if constexpr (kGradient) {
      gathered =
          Span::gathered(params, problem.gradient.template row<T>(span.batch, span.first_row));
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
      if (kPacked || !kGradient || index < span.own_rows) {
        loss += scored.write_outputs();
        weight += row.share;
      }

      if constexpr (kGradient) {
        write_gradient(classes, row, scored.gradient(factor), gathered + (index * gathered_step));
      }
    }
    return {loss, weight};
  }

  // To the shared address `out`.
  template <class V, bool kPacked, class T = typename V::Element>
  static LOSSRT_DEVICE void write_gradient(const ThreadRow<V, kPacked>& classes,
                                           const typename V::Row& row,
                                           const typename V::Gradient& gradient, u32 out) {
    const auto& problem = classes.params.problem;
    const u32 step = kPacked ? u32{sizeof(T)} : classes.params.gradient.class_step;
    const auto at = [&](int first, int i) {
      return reinterpret_cast<T*>(shared_pointer(out + (first * step)) + (i * step));
    };
    classes.for_each_chunk([&](int first, const auto& chunk) {
      auto values = gradient(problem, chunk);
      constexpr int N = sizeof values / sizeof(typename V::Real);
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) values[i] = row.kept ? values[i] : 0;
      if (classes.template moves_vectors<N>()) {
        store_pack(at(first, 0), pack<T>(values));
        return;
      }
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) *at(first, i) = round_to<T>(values[i]);
    });
    if (!V::is_paired(problem) && row.kept) {
      *at(target_of<V>(row), 0) = round_to<T>(gradient_at_target<V>(gradient));
    }
  }
};

}  // namespace lossrt::kernels::rows
