// What a divergence needs to know of a row. Both sides go through the same operations in the same
// order, so on identical rows every difference is exactly 0.
#pragma once

#include "kernels/hardware/collectives.h"
#include "kernels/losses/divergence/mixture.h"

namespace lossrt::kernels::divergence {

// One side's softmax so far.
template <class Real>
struct Softmax {
  Real top = -infinity<Real>();  // the largest logit; never NaN, which shows in `total`
  Real total = 0;                // sum of exp((logit - top) / temperature)

  struct Shift {
    Real gap;     // old top - new top
    Real factor;  // what that did to each term
  };

  LOSSRT_DEVICE Shift rebase(const Params& params, Real new_top) {
    const Real gap = top - origin_of(new_top);
    const Real factor = exp2(gap * params.exponent_scale.as<Real>());
    top = new_top;
    total *= factor;
    return {gap, factor};
  }

  template <int N>
  LOSSRT_DEVICE Real top_with(const Array<Real, N>& logits) const {
    Real leader = top;
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) leader = larger(leader, logits[i]);
    return leader;
  }

  LOSSRT_DEVICE Side<Real> side() const { return {top, log2(total)}; }

  // Not with NaN or +inf among the logits, or nothing but -inf.
  LOSSRT_DEVICE bool is_distribution() const { return total >= 1; }
};

// The KL divergence of q from p is the mean under p of the logits' differences, plus the logarithm
// of the totals' ratio. Taking each logit relative to its top keeps a common offset out of both.
template <Kind kKind, class Real>
struct Statistics {
  using Number = Real;
  static constexpr bool kIsKl = kKind != Kind::kJensenShannon;

  Softmax<Real> p;  // the teacher, except in reverse KL
  Softmax<Real> q;
  // KL: with difference = (p's logit - p.top) - (q's logit - q.top), the sum of p's terms times it.
  Real moment = 0;
  // KL: a difference that is +inf exactly if q masks a class that p does not. The moment cannot
  // show it, since the class's term may have underflowed.
  Real widest = 0;
  MixtureSums<Real> mixture;  // Jensen-Shannon: the second round's, and never merged

  template <int N, class ClassOf>
  LOSSRT_DEVICE void absorb(const Params& params, const Chunk<Real, N>& chunk, ClassOf) {
    const auto& p_logits = kKind == Kind::kReverseKl ? chunk.student : chunk.teacher;
    const auto& q_logits = kKind == Kind::kReverseKl ? chunk.teacher : chunk.student;
    rebase(params, p.top_with(p_logits), q.top_with(q_logits));

    Array<Real, N> p_terms;
    Array<Real, N> q_terms;
    Real chunk_moment = 0;
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) {
      const Real p_gap = p_logits[i] - origin_of(p.top);
      const Real q_gap = q_logits[i] - origin_of(q.top);
      p_terms[i] = exp2(p_gap * params.exponent_scale.as<Real>());
      q_terms[i] = exp2(q_gap * params.exponent_scale.as<Real>());
      if constexpr (kIsKl) {
        // Where p masks the class this is -inf or NaN, and its term is 0.
        const Real difference = larger(lowest<Real>(), p_gap - q_gap);
        widest = larger(widest, difference);
        chunk_moment = multiply_add(p_terms[i], difference, chunk_moment);
      }
    }
    p.total += sum(p_terms);
    q.total += sum(q_terms);
    if constexpr (kIsKl) moment += chunk_moment;
  }

  LOSSRT_DEVICE void align(const Params& params, int lanes) {
    rebase(params, max_lanes(p.top, lanes), max_lanes(q.top, lanes));
  }

  // Both have the same tops. Commutes.
  LOSSRT_DEVICE void add(const Statistics& other) {
    p.total += other.p.total;
    q.total += other.q.total;
    if constexpr (kIsKl) {
      moment += other.moment;
      widest = larger(widest, other.widest);
    }
  }

  LOSSRT_DEVICE void merge(const Params& params, Statistics other) {
    rebase(params, larger(p.top, other.p.top), larger(q.top, other.q.top));
    other.rebase(params, p.top, q.top);
    add(other);
  }

  template <class To = Real, class Convert>
  LOSSRT_DEVICE Statistics<kKind, To> map(Convert convert) const {
    const auto each = [&](Real field) { return static_cast<To>(convert(field)); };
    Statistics<kKind, To> result;
    result.p = {each(p.top), each(p.total)};
    result.q = {each(q.top), each(q.total)};
    if constexpr (kIsKl) {
      result.moment = each(moment);
      result.widest = each(widest);
    }
    return result;
  }

  template <class To = Real>
  LOSSRT_DEVICE Statistics<kKind, To> as() const {
    return map<To>([](Real field) { return field; });
  }

  LOSSRT_DEVICE Mixture<Real> second_round(const Params& params) const {
    return {params, q.side(), p.side()};
  }

  LOSSRT_DEVICE void complete(const MixtureSums<Real>& sums) { mixture = sums; }

 private:
  LOSSRT_DEVICE void rebase(const Params& params, Real p_top, Real q_top) {
    const auto p_shift = p.rebase(params, p_top);
    const auto q_shift = q.rebase(params, q_top);
    if constexpr (kIsKl) {
      moment = weigh(p_shift.factor, moment) + weigh(p.total, p_shift.gap - q_shift.gap);
    }
  }
};

}  // namespace lossrt::kernels::divergence
