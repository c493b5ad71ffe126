// Which chunks are expected to be best under a cap, with our own products.
#pragma once

#include <vector>

#include "plans/linear/tiling.h"

namespace lossrt::plans::linear {

// The best comes first. If none meets the cap, the smallest is there.
std::vector<Chunking> ranked_hopper_chunkings(const Layer& layer, const cuda::Properties& device,
                                              uint64_t cap);

}  // namespace lossrt::plans::linear
