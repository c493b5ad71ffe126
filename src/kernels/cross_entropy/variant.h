// Cross entropy with a set of features, as the walks see it: see walks/problem.h.
#pragma once

#include "kernels/cross_entropy/row.h"

namespace lossrt::kernels::cross_entropy {

// NVRTC fixes the class count too; 0 leaves it to Params.
template <class T, u32 kFeatures, int kClasses = 0>
struct Variant {
  using Element = T;
  using Real = RealOf<T>;
  using Params = cross_entropy::Params;
  using Row = cross_entropy::Row<Variant, Real>;
  using Statistics = cross_entropy::Statistics<Variant, Real>;
  using ScoredRow = cross_entropy::ScoredRow<Variant, Real>;
  using Gradient = RowGradient<Variant, Real>;
  using Bare = Variant<T, kFeatures | kBare, kClasses>;
  template <int kCount>
  using WithClasses = Variant<T, kFeatures, kCount>;

  static constexpr bool kTwoRounds = false;
  static constexpr bool kIsPlain = kFeatures == 0;
  static constexpr bool kIsHeavy = is_heavy(sizeof(T), kFeatures);
  static constexpr bool kHasBare = kIsPlain;
  static constexpr bool kIsBare = (kFeatures & kBare) != 0;

  // Whether there is code for any of these features.
  static LOSSRT_DEVICE constexpr bool may(u32 features) { return (kFeatures & features) != 0; }

  static LOSSRT_DEVICE bool has(const Params& params, u32 features) {
    return ((kFeatures == kGeneral ? params.features : kFeatures) & features) != 0;
  }

  static LOSSRT_DEVICE bool has_extras(const Params& params) {
    return !kIsBare && params.has_extras;
  }

  static LOSSRT_DEVICE bool is_paired(const Params& params) { return has(params, kSoftTargets); }

  static LOSSRT_DEVICE int classes(const Params& params) {
    return kClasses != 0 ? kClasses : params.classes;
  }

  static LOSSRT_DEVICE int total_classes(const Params& params) {
    return kClasses != 0 ? kClasses : params.total_classes;
  }

  template <int N, class SoftTargets, class ClassWeights>
  static LOSSRT_DEVICE Chunk<Real, N> chunk(const Params& params, const Array<Real, N>& logits,
                                            SoftTargets soft_targets, ClassWeights class_weights) {
    return make_chunk<Variant, N>(params, logits, soft_targets, class_weights);
  }
};

}  // namespace lossrt::kernels::cross_entropy
