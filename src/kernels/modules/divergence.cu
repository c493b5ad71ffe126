// Entry points of the divergences, in each of their walks.
#include "kernels/divergence/variant.h"
#include "kernels/entry.h"
#include "kernels/walks/narrow.h"
#include "kernels/walks/solo.h"
#include "kernels/walks/wide.h"

namespace lossrt::kernels::divergence {

using namespace walks;

// Launch bounds in f32 arithmetic; f64 gets 128 registers.
#define LOSSRT_WALK(variant, WalkParams, threads, blocks, ...)                               \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(divergence, LOSSRT_ELEMENT, variant), WalkParams<Params>, \
                threads, sizeof(LOSSRT_ELEMENT) == 8 ? 512 / (threads) : (blocks), __VA_ARGS__)
#define LOSSRT_ENTRY(name, kind, loss)                                                     \
  LOSSRT_WALK(name##_solo, SpanParams, kSpanThreads, 6,                                    \
              walk_spans<Solo, Variant<LOSSRT_ELEMENT, kind>>)                             \
  LOSSRT_WALK(name##_narrow, SpanParams, kSpanThreads, (kind) == Kind::kForwardKl ? 6 : 5, \
              walk_spans<Teams, Variant<LOSSRT_ELEMENT, kind>>)                            \
  LOSSRT_WALK(name##_wide, WideParams, kMaxWalkThreads, 3, wide<Variant<LOSSRT_ELEMENT, kind>>)
LOSSRT_DIVERGENCES(LOSSRT_ENTRY)
#undef LOSSRT_ENTRY
#undef LOSSRT_WALK

}  // namespace lossrt::kernels::divergence
