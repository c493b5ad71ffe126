// Which walks there are, what each can serve, and which is expected to be fastest.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cuda/properties.h"
#include "plans/walks/job.h"

namespace lossrt::plans::walks {

// The host's too.
std::span<const Walk> all_walks();

// Whether the job's loss has kernels for the walk at all.
bool applies(const Job& job, const Walk& walk);

// Those that apply on the device's back end, the best first.
std::vector<Walk> ranked_walks(const Job& job, const cuda::Properties& device,
                               bool batch_invariant);

// Why the walk cannot serve the job on the device, or null.
const char* decline_reason(const Job& job, const cuda::Properties& device, const Walk& walk,
                           bool batch_invariant);

// Whether it sums a row as the one walk does that is chosen without regard to rows, strides or
// pass.
bool is_batch_invariant(const Job& job, const cuda::Properties& device, const Walk& walk);

std::string walk_name(const Walk& walk);

// The kernels that take the walk.
std::string_view family_of(const Walk& walk);

}  // namespace lossrt::plans::walks
