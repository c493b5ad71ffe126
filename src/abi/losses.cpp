// The entry points of the losses that are one walk over their inputs, and of rescaling.
#include "abi/entry.h"
#include "plans/cross_entropy/selection.h"
#include "plans/divergence/selection.h"
#include "plans/pointwise/selection.h"
#include "plans/rescale/selection.h"

using namespace lossrt;
using abi::Entry;
using abi::guarded;
using abi::required;

LOSSRT_DEFINE_LOSS(cross_entropy)
LOSSRT_DEFINE_LOSS(divergence)
LOSSRT_DEFINE_LOSS(pointwise)
LOSSRT_DEFINE_INIT(rescale)

lossrt_status lossrt_rescale_select(lossrt_context context, const lossrt_rescale_desc* desc,
                                    lossrt_plan* plan) {
  using plans::rescale::Selection;
  return guarded([&] {
    lossrt_plan& out = required("plan", plan);
    const plans::Device& device = required("context", context).device;
    const Selection selection(abi::read("desc", desc), plans::properties_of(device));
    out = new lossrt_plan_s{std::make_unique<plans::PlanOf<Selection>>(device, selection, false)};
  });
}

lossrt_status lossrt_rescale_run(lossrt_plan plan, const lossrt_rescale_args* args,
                                 lossrt_stream stream) {
  return Entry<plans::rescale::Selection>::run(plan, args, nullptr, 0, stream);
}
