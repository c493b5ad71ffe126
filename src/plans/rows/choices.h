// Which walks there are, what each can serve, and which is expected to be fastest.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cuda/properties.h"
#include "plans/rows/shape.h"

namespace lossrt::plans::rows {

std::span<const Walk> all_walks();

// Whether the shape's loss has kernels for the walk at all.
bool applies(const RowShape& shape, const Walk& walk);

// Those that apply, the best first.
std::vector<Walk> ranked_walks(const RowShape& shape, const cuda::Properties& device,
                               bool batch_invariant);

// Why the walk cannot serve the shape on the device, or null.
const char* decline_reason(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                           bool batch_invariant);

// Whether it sums a row as the one walk does that is chosen without regard to rows, strides or
// pass.
bool is_batch_invariant(const RowShape& shape, const cuda::Properties& device, const Walk& walk);

std::string walk_name(const Walk& walk);

}  // namespace lossrt::plans::rows
