// A row's statistics: the small mergeable value from which its loss and gradient follow.
#pragma once

#include "kernels/hardware/collectives.h"
#include "kernels/losses/cross_entropy/params.h"

namespace lossrt::kernels::cross_entropy {

constexpr i32 kNoClass = 0x7FFFFFFF;

// N classes of one row, in increasing order.
template <class Real, int N>
struct Chunk {
  Array<Real, N> logit;
  Array<Real, N> score;
  Array<Real, N> slope;  // d score / d logit, relative to no cap; only under softcap
  Array<Real, N> mass;   // class_weight * q without an index target's part; only if mass is spread
  int count = N;

  // Makes elements from `count` on count for nothing. It comes after the cap, which would turn a
  // logit of -inf into a finite score.
  LOSSRT_DEVICE void mask_from(int first_masked) {
    count = first_masked;
    LOSSRT_UNROLL
    for (int i = 1; i < N; ++i) {
      if (i < count) continue;
      logit[i] = score[i] = -infinity<Real>();
      mass[i] = 0;
    }
  }
};

// `soft_targets` and `class_weights` return N values, and are called only if they are needed.
template <class V, int N, class SoftTargets, class ClassWeights, class Real = typename V::Real>
LOSSRT_DEVICE Chunk<Real, N> make_chunk(const Params& params,
                                        const Array<typename V::Real, N>& logits,
                                        SoftTargets soft_targets, ClassWeights class_weights) {
  Chunk<Real, N> chunk{logits, logits, {}, {}};
  if (V::has(params, kSoftcap)) {
    Array<Real, N> scaled;
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) scaled[i] = logits[i] * params.cap_scale.as<Real>();
    const auto capped = tanh_with_slope(scaled);
    chunk.score = capped.value;
    chunk.slope = capped.slope;
  }
  if (V::has(params, kSoftTargets)) chunk.mass = soft_targets();
  if (V::has(params, kSmoothing)) {
    const Real uniform = params.uniform_mass.as<Real>();
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) {
      chunk.mass[i] = V::may(kSoftTargets)
                          ? multiply_add(chunk.mass[i], params.target_mass.as<Real>(), uniform)
                          : uniform;
    }
  }
  if (V::has(params, kWeightedMass)) {
    const Array<Real, N> weights =
        class_weights(static_cast<const Real*>(params.own_class_weights));
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) chunk.mass[i] *= weights[i];
  }
  return chunk;
}

// Every sum is relative to the largest score and has only terms of one sign, so nothing cancels
// under a large common offset. The largest score's own term, exactly 1, stays out of `rest`, so a
// confident row keeps its relative accuracy.
template <class V, class Real = typename V::Real>
struct Statistics {
  using Number = Real;

  Real top = -infinity<Real>();  // the largest score; never NaN, which shows in `rest`
  Real rest = 0;                 // sum of exp(z - z_top) over the other classes
  Real mass = 0;                 // sum of Chunk::mass
  Real mass_gap = 0;             // sum of mass * (top - score)
  Real entropy_gap = 0;          // sum of exp(z - z_top) * (z_top - z) * log2(e)
  // Softcap can round different logits to one score, so the argmax follows the logits.
  Real best_logit = -infinity<Real>();
  i32 best_class = kNoClass;

  // The moments take the places of the mass, so that a record keeps its size.
  LOSSRT_DEVICE Real& squares() { return mass; }  // as `rest`, of the terms' squares
  LOSSRT_DEVICE Real& mean_score() { return mass_gap; }

  // `class_of(i)` is the class of the chunk's element i.
  template <int N, class ClassOf>
  LOSSRT_DEVICE void absorb(const Params& params, const Chunk<Real, N>& chunk, ClassOf class_of) {
    // A knockout: each score meets the leader, and the loser joins the sum. That leaves out exactly
    // one largest score, ties included, for one more instruction than a plain maximum.
    Real leader = top;
    Array<Real, N> losers;
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) {
      losers[i] = smaller_or_nan(leader, chunk.score[i]);
      leader = larger(leader, chunk.score[i]);
    }
    if (V::has(params, kArgmax)) {
      // Without a cap this follows the leader, and the compiler shares the maxima.
      if constexpr (!V::may(kSoftcap)) best_logit = top;
      int best = -1;
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) {
        best = chunk.logit[i] > best_logit ? i : best;
        best_logit = larger(best_logit, chunk.logit[i]);
      }
      if (best >= 0) best_class = class_of(best);
    }
    const Real origin = origin_of(leader);
    rebase(params, origin);
    top = leader;

    Array<Real, N> exponents;
    Array<Real, N> terms;
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) {
      exponents[i] = (losers[i] - origin) * params.exponent_scale.as<Real>();
      terms[i] = exp2(exponents[i]);
    }
    rest += sum(terms);

    if (V::has(params, kEntropy)) {
      Real moment = 0;
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) {
        moment = multiply_add(terms[i], larger(Real{kVanishingExponent}, exponents[i]), moment);
      }
      entropy_gap -= moment;
    }
    if (V::has(params, kMoments)) {
      Array<Real, N> scores;
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) {
        terms[i] *= terms[i];
        scores[i] = i < chunk.count ? chunk.score[i] * params.class_share.as<Real>() : 0;
      }
      squares() += sum(terms);
      mean_score() += sum(scores);
    } else if (V::has(params, kSoftTargets | kWeightedMass)) {
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) terms[i] = chunk.mass[i] * (origin - chunk.score[i]);
      Real gaps = sum(terms);
      if (is_nan(gaps)) {  // a class without mass may be masked
        LOSSRT_UNROLL
        for (int i = 0; i < N; ++i) terms[i] = chunk.mass[i] == 0 ? 0 : terms[i];
        gaps = sum(terms);
      }
      mass_gap += gaps;
      mass += sum(chunk.mass);
    } else if (V::has(params, kSmoothing)) {  // all classes have one mass
      const Real uniform = params.uniform_mass.as<Real>();
      Array<Real, (N + 3) / 4> gaps{};  // scaled as they are added, or they could overflow
      LOSSRT_UNROLL
      for (int i = 0; i < N; ++i) {
        if (i < chunk.count)
          gaps[i / 4] = multiply_add(uniform, origin - chunk.score[i], gaps[i / 4]);
      }
      mass_gap += uniform == 0 ? 0 : sum(gaps);
      mass += uniform * static_cast<Real>(chunk.count);
    }
  }

  LOSSRT_DEVICE void align(const Params& params, int lanes) {
    const Real common = max_lanes(top, lanes);
    if (!first_to_vote(top == common, lanes)) yield_to(params, common);
  }

  // Both have the same top, and at most one has not yielded. Commutes.
  LOSSRT_DEVICE void add(const Statistics& other) {
    rest += other.rest;
    if constexpr (V::may(kSpreadMass | kMoments)) {
      mass += other.mass;
      mass_gap += other.mass_gap;
    }
    if constexpr (V::may(kEntropy)) entropy_gap += other.entropy_gap;
    if constexpr (V::may(kArgmax)) {
      if (other.best_logit > best_logit ||
          (other.best_logit == best_logit && other.best_class < best_class)) {
        best_logit = other.best_logit;
        best_class = other.best_class;
      }
    }
  }

  LOSSRT_DEVICE void merge(const Params& params, Statistics other) {
    if (other.top > top) {
      const Statistics smaller = *this;
      *this = other;
      other = smaller;
    }
    other.yield_to(params, top);
    add(other);
  }

  LOSSRT_DEVICE void count_classes_from(i32 first_class) {
    if (best_class != kNoClass) best_class += first_class;
  }
  LOSSRT_DEVICE void make_nan() { rest = not_a_number<Real>(); }

  // The fields that the variant uses, each passed through `convert`.
  template <class To = Real, class Convert>
  LOSSRT_DEVICE Statistics<V, To> map(Convert convert) const {
    Statistics<V, To> result;
    result.top = static_cast<To>(convert(top));
    result.rest = static_cast<To>(convert(rest));
    if constexpr (V::may(kSpreadMass | kMoments)) {
      result.mass = static_cast<To>(convert(mass));
      result.mass_gap = static_cast<To>(convert(mass_gap));
    }
    if constexpr (V::may(kEntropy)) result.entropy_gap = static_cast<To>(convert(entropy_gap));
    if constexpr (V::may(kArgmax)) {
      result.best_logit = static_cast<To>(convert(best_logit));
      result.best_class = convert(best_class);
    }
    return result;
  }

  template <class To = Real>
  LOSSRT_DEVICE Statistics<V, To> as() const {
    return map<To>([](auto field) { return field; });
  }

 private:
  // Yields to another part of the row whose top is at least as large: ours joins `rest`.
  LOSSRT_DEVICE void yield_to(const Params& params, Real other_top) {
    rest += 1;
    if (V::has(params, kMoments)) squares() += 1;
    rebase(params, origin_of(other_top));
    top = other_top;
  }

  LOSSRT_DEVICE void rebase(const Params& params, Real origin) {
    const Real exponent = (top - origin) * params.exponent_scale.as<Real>();
    const Real factor = exp2(exponent);
    if constexpr (V::may(kEntropy)) {
      entropy_gap =
          factor * multiply_add(-rest, larger(Real{kVanishingExponent}, exponent), entropy_gap);
    }
    if (V::has(params, kMoments)) {
      squares() *= factor * factor;
    } else if constexpr (V::may(kSpreadMass)) {
      mass_gap += weigh(mass, origin - top);
    }
    rest *= factor;
  }
};

}  // namespace lossrt::kernels::cross_entropy
