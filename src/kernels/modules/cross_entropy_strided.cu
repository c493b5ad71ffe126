// Entry points of cross entropy's strided walk.
#include "kernels/modules/cross_entropy.h"
#include "kernels/rows/strided.h"

namespace lossrt::kernels::cross_entropy {

#define LOSSRT_ENTRY(variant, features)                                             \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(cross_entropy_strided, LOSSRT_ELEMENT, variant), \
                StridedParams<Params>, kStridedMaxThreads,                          \
                by_features(features, sizeof(LOSSRT_ELEMENT) == 2 ? 4 : 3, 3, 2),   \
                strided<LOSSRT_VARIANT(features)>)
LOSSRT_FOR_EACH_VARIANT(LOSSRT_ENTRY, LOSSRT_NO_VARIANTS)
#undef LOSSRT_ENTRY

}  // namespace lossrt::kernels::cross_entropy
