// Entry points of the small kernels that run before and after a walk.
#include "kernels/cross_entropy/skipped_rows.h"
#include "kernels/entry.h"
#include "kernels/finish.h"
#include "kernels/in_place.h"
#include "kernels/walks/count.h"

namespace lossrt::kernels {

LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, count), walks::CountParams,
              walks::kCountThreads, 4, walks::count_weights<RealOf<LOSSRT_ELEMENT>>)
LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, skipped), cross_entropy::Params,
              kInPlaceThreads, 4, cross_entropy::zero_skipped_rows<LOSSRT_ELEMENT>)
LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, finish), FinishParams, kFinishMaxThreads,
              1, finish)
LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, zero), Region, kInPlaceThreads, 4,
              zero_region<LOSSRT_ELEMENT>)
LOSSRT_KERNEL(LOSSRT_KERNEL_NAME(support, LOSSRT_ELEMENT, rescale), RescaleParams, kInPlaceThreads,
              4, rescale<LOSSRT_ELEMENT>)

}  // namespace lossrt::kernels
