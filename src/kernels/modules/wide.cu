// Entry points of cross entropy's wide walk.
#include "kernels/cross_entropy/wide.h"
#include "kernels/modules/cross_entropy.h"

namespace lossrt::kernels::cross_entropy {

#define LOSSRT_ENTRY(variant, features)                                                         \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(wide, LOSSRT_ELEMENT, variant), WideParams, kWideMaxThreads, \
                by_features(features, 4, 3, 2), wide<LOSSRT_VARIANT(features)>)
LOSSRT_FOR_EACH_VARIANT(LOSSRT_ENTRY)
#undef LOSSRT_ENTRY

}  // namespace lossrt::kernels::cross_entropy
