// Linear cross entropy's SKUs: their names, and which chunks are expected to be fastest under a
// cap.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plans/linear_cross_entropy/tiling.h"

namespace lossrt::plans::linear_cross_entropy {

// A few of each schedule. One that cannot meet the cap is there at its smallest.
std::vector<Choice> ranked_choices(const Desc& desc, bool on_host, uint64_t cap);

// Why the chunks cannot serve the descriptor, or null.
const char* decline_reason(const Desc& desc, const Choice& choice);

std::string sku_name(const Desc& desc, const Choice& choice);

// The chunks of a name that is a SKU for some descriptor.
std::optional<Choice> parse_sku(std::string_view name);

}  // namespace lossrt::plans::linear_cross_entropy
