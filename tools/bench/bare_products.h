// The floor of a linear loss: its matrix products alone, straight through cuBLASLt.
#pragma once

#include "bench/input_sets.h"

namespace lossrt::tools {

// Of the logits' product, and unless the pass is forward, of the two gradients' too. It needs a
// GPU, and overwrites the sets' gradients.
double time_bare_products_us(const InputSets& inputs, int32_t pass, int replays);

}  // namespace lossrt::tools
