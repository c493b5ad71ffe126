// Entry points of cross entropy's wide walk.
#include "kernels/modules/cross_entropy.h"
#include "kernels/walks/wide.h"

namespace lossrt::kernels::cross_entropy {

// A fourth block is worth 1% to a forward pass, where it fits without spills.
#define LOSSRT_ENTRY(variant, features)                                                            \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(wide, LOSSRT_ELEMENT, variant), WideParams<Params>,             \
                kMaxWalkThreads, by_features(features, sizeof(LOSSRT_ELEMENT) == 2 ? 4 : 3, 3, 2), \
                wide<LOSSRT_VARIANT(features)>)
LOSSRT_FOR_EACH_VARIANT(LOSSRT_ENTRY, LOSSRT_WIDE_VARIANTS)
#undef LOSSRT_ENTRY

}  // namespace lossrt::kernels::cross_entropy
