// The method of timing: the median replay of a graph of calls that rotate over input sets.
#pragma once

#include <functional>
#include <vector>

#include "bench/input_sets.h"

namespace lossrt::tools {

double median(std::vector<double> values);

// The microseconds that one call takes. `call` enqueues the work for the set that it is given.
double time_call_us(const InputSets& inputs, int replays, const std::function<void(int)>& call);

}  // namespace lossrt::tools
