// The entry points of linear cross entropy.
#include "abi/entry.h"
#include "plans/linear_cross_entropy/plan.h"

LOSSRT_DEFINE_LOSS(linear_cross_entropy)
