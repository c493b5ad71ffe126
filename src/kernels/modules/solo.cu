// Entry points of cross entropy's solo walk.
#include "kernels/modules/cross_entropy.h"
#include "kernels/walks/solo.h"

namespace lossrt::kernels::cross_entropy {

#define LOSSRT_ENTRY(variant, features)                                                         \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(solo, LOSSRT_ELEMENT, variant), SpanParams<Params>,          \
                kSpanThreads, by_features(features, sizeof(LOSSRT_ELEMENT) == 8 ? 4 : 8, 6, 4), \
                walk_spans<Solo, LOSSRT_VARIANT(features)>)
LOSSRT_FOR_EACH_VARIANT(LOSSRT_ENTRY, LOSSRT_NARROW_VARIANTS)
#undef LOSSRT_ENTRY

}  // namespace lossrt::kernels::cross_entropy
