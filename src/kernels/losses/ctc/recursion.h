// One step of CTC's recursion over frames. The backward recursion is the forward one of a sample
// whose frames and labels are reversed.
#pragma once

#include "kernels/losses/ctc/params.h"

namespace lossrt::kernels::ctc {

// The smaller of exp(a) and exp(b) over the larger, which is 0 for two -inf.
template <class Real>
LOSSRT_DEVICE Real ratio(f64 a, f64 b) {
  const Real gap = abs(static_cast<Real>(a - b)) * static_cast<Real>(-kLog2E);
  return exp2(larger(Real{kVanishingExponent}, gap));
}

// log(exp(a) + exp(b)). What it adds to the larger is below 0.7, so a Real is enough for that.
template <class Real>
LOSSRT_DEVICE f64 log_add(f64 a, f64 b) {
  return larger(a, b) + log1p(ratio<Real>(a, b));
}

// The same for three, in one step: a sweep's time is the length of this chain.
template <class Real>
LOSSRT_DEVICE f64 log_add(f64 a, f64 b, f64 c) {
  const f64 leader = larger(a, b);
  const f64 top = larger(leader, c);
  return top + log1p(ratio<Real>(smaller_or_nan(a, b), top) + ratio<Real>(leader, c));
}

// What reaches a pair from the frame before, which had `pair` there and `previous` at the label to
// its left. The left of the first pair is the start.
template <class Real>
LOSSRT_DEVICE Pair arrive(Pair pair, f64 previous, bool may_skip_blank) {
  return {log_add<Real>(pair.blank, previous),
          log_add<Real>(pair.label, pair.blank, may_skip_blank ? previous : -infinity<f64>())};
}

struct Direction {
  int frames;
  int labels;
  bool is_reversed;

  LOSSRT_DEVICE int frame_at(int step) const { return is_reversed ? frames - 1 - step : step; }
  LOSSRT_DEVICE int label_of(int pair) const { return is_reversed ? labels - 1 - pair : pair; }

  // For a pair that has a label.
  LOSSRT_DEVICE bool may_skip_blank(const Label* all, int pair) const {
    return pair == 0 || all[label_of(pair)].class_index != all[label_of(pair - 1)].class_index;
  }

  LOSSRT_DEVICE i64 lattice_offset(const Params& params) const {
    return is_reversed ? i64{params.frames} * params.pitch() : 0;
  }

  // Only one direction includes the frame's own emission, so the two add up to whole alignments.
  LOSSRT_DEVICE Pair stored(Pair arrived, Pair emitted) const {
    return is_reversed ? arrived : emitted;
  }
};

}  // namespace lossrt::kernels::ctc
