// Entry points of cross entropy's wide walk.
#include "kernels/modules/cross_entropy.h"
#include "kernels/rows/skipped_rows.h"
#include "kernels/rows/wide.h"

namespace lossrt::kernels::cross_entropy {

// A fourth block is worth 1% to a forward pass, where it fits without spills.
#define LOSSRT_ENTRY(variant, features)                                          \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(cross_entropy_wide, LOSSRT_ELEMENT, variant), \
                WideParams<Params>, kMaxWalkThreads,                             \
                by_features(features, sizeof(LOSSRT_ELEMENT) == 2 ? 4 : 3, 3,    \
                            sizeof(LOSSRT_ELEMENT) == 8 ? 2 : 3),                \
                wide<LOSSRT_VARIANT(features)>)
LOSSRT_FOR_EACH_VARIANT(LOSSRT_ENTRY, LOSSRT_WIDE_VARIANTS)
#undef LOSSRT_ENTRY

LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(cross_entropy_wide, LOSSRT_ELEMENT, skipped), Params,
              kInPlaceThreads, 4, zero_skipped_rows<Variant<LOSSRT_ELEMENT, kGeneral>>)

}  // namespace lossrt::kernels::cross_entropy
