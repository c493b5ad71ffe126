// The arguments of a cross entropy run, and the compile-time variants of its kernels.
#pragma once

#include "kernels/totals.h"

namespace lossrt::kernels::cross_entropy {

// The options that cost something for every element. All others are plain run-time arguments.
enum Feature : u32 {
  kSoftTargets = 1,
  kSmoothing = 2,
  kWeightedMass = 4,  // class weights together with one of the two above
  kSoftcap = 8,
  kEntropy = 16,
  kArgmax = 32,
};
constexpr u32 kAllFeatures = 63;
// Every class, not just the target, has a share of the loss.
constexpr u32 kSpreadMass = kSoftTargets | kSmoothing;
// The variant has code for all features, and Params::features turns them on.
constexpr u32 kGeneral = kAllFeatures | 64;

// The variant has no code for any per-row option: see Params::is_bare. On the shortest rows even
// testing for them shows.
constexpr u32 kBare = 128;

// X(name, features): the precompiled variants. Every walk has the base ones, and f64 no others. The
// label ones are also for rows of up to a few thousand classes, the vocabulary ones only for wider.
#define LOSSRT_BASE_VARIANTS(X) X(plain, 0U) X(general, kGeneral)
#define LOSSRT_LABEL_VARIANTS(X) X(smooth, kSmoothing) X(soft, kSoftTargets)
#define LOSSRT_VOCABULARY_VARIANTS(X) X(softcap, kSoftcap) X(policy, kEntropy | kArgmax)

enum class InvalidTarget : i32 { kReport, kIgnore, kTop };

// Strides count elements.
struct Tensor {
  u8* data;
  const u8* end;  // past its last element
  i64 batch_stride;
  i64 row_stride;
  i64 class_stride;

  template <class T>
  LOSSRT_DEVICE T* row(i64 batch, i64 index) const {
    return reinterpret_cast<T*>(data) + (batch * batch_stride) + (index * row_stride);
  }

  LOSSRT_DEVICE const u8* row_bytes(i64 batch, i64 index, int element_bytes) const {
    return data + (((batch * batch_stride) + (index * row_stride)) * element_bytes);
  }
};

struct Params {
  Tensor logits;
  Tensor targets;
  Tensor gradient;  // null data in the forward pass
  i64 batches;
  i64 rows;
  i32 classes;
  u32 features;

  i64 ignore_index;
  i32 target_bytes;  // of one index, or of one element of a soft target
  InvalidTarget invalid_target;

  // A score is a logit or, under softcap, tanh(logit * cap_scale); then z = score * score_scale.
  Constant cap_scale;
  Constant score_scale;
  Constant exponent_scale;  // score_scale * log2(e)
  Constant logit_scale;
  Constant target_mass;   // 1 - smoothing
  Constant uniform_mass;  // smoothing / classes
  Constant z_loss;

  LossParams loss;
  // For a gradient whose divisor is the rows' weights: the counting kernel's partial sums. If there
  // are none, rows are so few that each warp counts for itself.
  const f64* counted_weights;
  i32 counted_parts;

  const void* class_weights;
  i64* invalid_count;

  bool is_bare;     // no extras, and the loss and its upstream gradient are scalars
  bool has_extras;  // any of the fields below, z-loss, or the policy `top`
  const void* row_weights;
  const void* upstream_lse;
  const void* upstream_entropy;
  void* row_losses;
  void* lse;
  void* entropy;
  void* z_terms;
  i64* argmax;
};

// NVRTC fixes the class count too; 0 leaves it to Params.
template <class T, u32 kFeatures, int kClasses = 0>
struct Variant {
  using Element = T;
  using Real = RealOf<T>;
  static constexpr u32 kFeatureSet = kFeatures;

  // Whether there is code for any of these features.
  static LOSSRT_DEVICE constexpr bool may(u32 features) { return (kFeatures & features) != 0; }

  static LOSSRT_DEVICE bool has(const Params& params, u32 features) {
    return ((kFeatures == kGeneral ? params.features : kFeatures) & features) != 0;
  }

  using Bare = Variant<T, kFeatures | kBare, kClasses>;
  static constexpr bool kIsBare = (kFeatures & kBare) != 0;

  static LOSSRT_DEVICE bool has_extras(const Params& params) {
    return !kIsBare && params.has_extras;
  }

  static LOSSRT_DEVICE int classes(const Params& params) {
    return kClasses != 0 ? kClasses : params.classes;
  }
};

}  // namespace lossrt::kernels::cross_entropy
