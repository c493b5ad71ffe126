// Entry points of cross entropy's narrow walk, with one thread for each row.
#include "kernels/modules/cross_entropy.h"
#include "kernels/rows/thread_per_row.h"

namespace lossrt::kernels::cross_entropy {

#define LOSSRT_ENTRY(variant, features)                                                    \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(cross_entropy_thread_per_row, LOSSRT_ELEMENT, variant), \
                SpanParams<Params>, kSpanThreads,                                          \
                by_features(features, sizeof(LOSSRT_ELEMENT) == 8 ? 4 : 8, 6, 4),          \
                narrow<ThreadPerRow, LOSSRT_VARIANT(features)>)
LOSSRT_FOR_EACH_VARIANT(LOSSRT_ENTRY, LOSSRT_NARROW_VARIANTS)
#undef LOSSRT_ENTRY

}  // namespace lossrt::kernels::cross_entropy
