// The entry points of each family.
#include "abi/entry.h"
#include "plans/cross_entropy/family.h"
#include "plans/divergence/family.h"
#include "plans/linear_cross_entropy/implementations.h"
#include "plans/pointwise/flat.h"
#include "plans/rescale/family.h"

LOSSRT_DEFINE_FAMILY(cross_entropy)
LOSSRT_DEFINE_FAMILY(linear_cross_entropy)
LOSSRT_DEFINE_FAMILY(divergence)
LOSSRT_DEFINE_FAMILY(pointwise)
LOSSRT_DEFINE_INIT(rescale)

using Rescale = lossrt::abi::Entry<lossrt::plans::rescale::Implemented>;

lossrt_status lossrt_rescale_select(lossrt_context context, const lossrt_rescale_desc* desc,
                                    lossrt_plan* plan) {
  return Rescale::select(context, desc, nullptr, plan);
}

lossrt_status lossrt_rescale_run(lossrt_plan plan, const lossrt_rescale_args* args,
                                 lossrt_stream stream) {
  return Rescale::run(plan, args, nullptr, 0, stream);
}
