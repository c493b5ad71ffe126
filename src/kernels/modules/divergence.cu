// Entry points of the divergences, in each of their walks.
#include "kernels/hardware/entry.h"
#include "kernels/losses/divergence/variant.h"
#include "kernels/rows/lanes_per_row.h"
#include "kernels/rows/thread_per_row.h"
#include "kernels/rows/wide.h"

namespace lossrt::kernels::divergence {

using namespace rows;

// Launch bounds in f32 arithmetic; f64 gets 128 registers.
#define LOSSRT_WALK(variant, WalkParams, threads, blocks, ...)                               \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(divergence, LOSSRT_ELEMENT, variant), WalkParams<Params>, \
                threads, sizeof(LOSSRT_ELEMENT) == 8 ? 512 / (threads) : (blocks), __VA_ARGS__)
#define LOSSRT_ENTRY(name, kind)                                                                \
  LOSSRT_WALK(name##_thread_per_row, SpanParams, kSpanThreads, 6,                               \
              narrow<ThreadPerRow, Variant<LOSSRT_ELEMENT, kind>>)                              \
  LOSSRT_WALK(name##_lanes_per_row, SpanParams, kSpanThreads,                                   \
              (kind) == Kind::kForwardKl && sizeof(LOSSRT_ELEMENT) == 2 ? 6 : 5,                \
              narrow<LanesPerRow, Variant<LOSSRT_ELEMENT, kind>>)                               \
  LOSSRT_WALK(name##_wide, WideParams, kMaxWalkThreads, 3, wide<Variant<LOSSRT_ELEMENT, kind>>) \
  LOSSRT_WALK(name##_general, WideParams, kMaxWalkThreads, 3,                                   \
              wide<Variant<LOSSRT_ELEMENT, kind, true>>)
LOSSRT_DIVERGENCES(LOSSRT_ENTRY)
#undef LOSSRT_ENTRY
#undef LOSSRT_WALK

}  // namespace lossrt::kernels::divergence
