// Which chunks are expected to be fastest under a cap, and their names in a SKU.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plans/linear/tiling.h"

namespace lossrt::plans::linear {

// The next chunk size below `size`, or 0. Sizes are powers of two up to a product's tile, then
// multiples of it, and at most 64 to an octave.
int64_t smaller_size(int64_t size);

// A few of each schedule. One that cannot meet the cap is there at its smallest.
std::vector<Chunking> ranked_chunkings(const Layer& layer, const cuda::Properties& device,
                                       uint64_t cap);

// Why the chunks cannot serve the layer, or null.
const char* decline_reason(const Layer& layer, const Chunking& chunking);

std::string name_of(const Chunking& chunking);
std::optional<Chunking> parse_chunking(std::string_view name);

}  // namespace lossrt::plans::linear
