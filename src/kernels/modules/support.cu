// Entry points of the small kernels that run before and after a walk.
#include "kernels/elementwise/in_place.h"
#include "kernels/finish.h"
#include "kernels/hardware/entry.h"
#include "kernels/rows/divisor.h"

namespace lossrt::kernels {

LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, count), rows::CountParams,
              rows::kCountThreads, 4, rows::count_weights<RealOf<LOSSRT_ELEMENT>>)
LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, finish), FinishParams, kFinishMaxThreads,
              1, finish)
LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, zero), Region, kInPlaceThreads, 4,
              zero_region<LOSSRT_ELEMENT>)
LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, rescale), RescaleParams, kInPlaceThreads,
              4, rescale<LOSSRT_ELEMENT>)

}  // namespace lossrt::kernels
