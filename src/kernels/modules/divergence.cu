// Entry points of the divergences, in each of their walks.
#include "kernels/divergence/variant.h"
#include "kernels/entry.h"
#include "kernels/walks/narrow.h"
#include "kernels/walks/solo.h"
#include "kernels/walks/wide.h"

namespace lossrt::kernels::divergence {

using namespace walks;

#define LOSSRT_WALK(variant, WalkParams, blocks, ...)                                        \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(divergence, LOSSRT_ELEMENT, variant), WalkParams<Params>, \
                kMaxWalkThreads, sizeof(LOSSRT_ELEMENT) == 8 ? 2 : (blocks), __VA_ARGS__)
#define LOSSRT_ENTRY(name, kind, loss)                                                        \
  LOSSRT_WALK(name##_solo, SpanParams, 3, walk_spans<Solo, Variant<LOSSRT_ELEMENT, kind>>)    \
  LOSSRT_WALK(name##_narrow, SpanParams, 2, walk_spans<Teams, Variant<LOSSRT_ELEMENT, kind>>) \
  LOSSRT_WALK(name##_wide, WideParams, 3, wide<Variant<LOSSRT_ELEMENT, kind>>)
LOSSRT_DIVERGENCES(LOSSRT_ENTRY)
#undef LOSSRT_ENTRY
#undef LOSSRT_WALK

}  // namespace lossrt::kernels::divergence
