// The floor: how long a plain kernel takes to move the fewest bytes that a job needs, or, if that
// is longer, how long its bare matrix products take.
#pragma once

#include "bench/input_sets.h"

namespace lossrt::tools {

struct Floor {
  size_t bytes_read = 0;
  size_t bytes_written = 0;
  double time_us = 0;
};

// Overwrites the sets' outputs.
Floor measure_floor(const InputSets& inputs, int32_t pass, int replays);

// A linear loss's: of the logits' product, and unless the pass is forward, of the two gradients'
// too. It needs a GPU, and overwrites the sets' gradients.
double time_bare_products_us(const InputSets& inputs, int32_t pass, int replays);

}  // namespace lossrt::tools
