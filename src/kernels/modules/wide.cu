// Entry points of cross entropy's wide walk.
#include "kernels/cross_entropy/wide.h"
#include "kernels/modules/cross_entropy.h"

namespace lossrt::kernels::cross_entropy {

#define LOSSRT_ENTRY(variant, features)                                                         \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(wide, LOSSRT_ELEMENT, variant), WideParams, kMaxWalkThreads, \
                by_features(features, 3, 3, 2), wide<LOSSRT_VARIANT(features)>)
LOSSRT_FOR_EACH_VARIANT(LOSSRT_ENTRY, LOSSRT_ALL_TUNED_VARIANTS)
#undef LOSSRT_ENTRY

}  // namespace lossrt::kernels::cross_entropy
