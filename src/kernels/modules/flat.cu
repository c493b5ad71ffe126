// Entry points of the pointwise losses.
#include "kernels/entry.h"
#include "kernels/pointwise/flat.h"

namespace lossrt::kernels::pointwise {

#define LOSSRT_ENTRY(name, Functor, loss)                                                    \
  LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(flat, LOSSRT_ELEMENT, name), FlatParams, kFlatThreads, 3, \
                flat<Functor, LOSSRT_ELEMENT>)
LOSSRT_POINTWISE_LOSSES(LOSSRT_ENTRY)
#undef LOSSRT_ENTRY

}  // namespace lossrt::kernels::pointwise
