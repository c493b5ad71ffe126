// Which variants a cross entropy module holds for LOSSRT_ELEMENT, and their launch bounds.
#pragma once

#include "kernels/hardware/entry.h"
#include "kernels/losses/cross_entropy/variant.h"
#include "kernels/rows/row_loss.h"

// Calls X for the base variants, and for those of the list `Tuned`.
#if defined(LOSSRT_SPECIALISED_FEATURES)
// NVRTC: one kernel, under the general one's name, for exact features and an exact class count.
#define LOSSRT_FOR_EACH_VARIANT(X, Tuned) X(general, LOSSRT_SPECIALISED_FEATURES)
#elif defined(LOSSRT_ELEMENT_IS_f64)
#define LOSSRT_FOR_EACH_VARIANT(X, Tuned) LOSSRT_BASE_VARIANTS(X)
#else
#define LOSSRT_FOR_EACH_VARIANT(X, Tuned) LOSSRT_BASE_VARIANTS(X) Tuned(X)
#endif
#define LOSSRT_NO_VARIANTS(X)

#if !defined(LOSSRT_SPECIALISED_CLASSES)
#define LOSSRT_SPECIALISED_CLASSES 0
#endif

#define LOSSRT_VARIANT(features) Variant<LOSSRT_ELEMENT, (features), LOSSRT_SPECIALISED_CLASSES>

namespace lossrt::kernels::cross_entropy {

using namespace kernels::rows;

// For launch bounds: variants with many features get more registers.
LOSSRT_DEVICE constexpr int by_features(u32 features, int for_none, int for_few, int for_many) {
  int count = 0;
  for (u32 left = features; left != 0; left &= left - 1) ++count;
  if (count == 0) return for_none;
  return count <= 2 ? for_few : for_many;
}

}  // namespace lossrt::kernels::cross_entropy
