// Entry points of cross entropy's narrow walk.
#include "kernels/cross_entropy/narrow.h"
#include "kernels/modules/cross_entropy.h"

namespace lossrt::kernels::cross_entropy {

#define LOSSRT_ENTRY(variant, features)                                            \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(narrow, LOSSRT_ELEMENT, variant), NarrowParams, \
                kNarrowMaxThreads, by_features(features, 3, 2, 2),                 \
                narrow_rows<LOSSRT_VARIANT(features)>)
LOSSRT_FOR_EACH_VARIANT(LOSSRT_ENTRY)
#undef LOSSRT_ENTRY

}  // namespace lossrt::kernels::cross_entropy
