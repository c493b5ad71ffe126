// Checks that a row's bits do not depend on the batch around it.
#pragma once

#include <cstdint>
#include <span>

#include "check/random.h"
#include "check/runner.h"

namespace lossrt::tools {

// One row's part of the outputs of a run without reduction.
Outputs outputs_of_row(const Outputs& outputs, int64_t row, int64_t rows);

// `options` has a class count, a dtype and options. One drawn row runs alone, and then at the
// start, the end and a random place of a batch of each size, in each pass, with drawn neighbours,
// placement and candidate. Throws if any of its bits change.
void check_batch_invariance(Runner& runner, const Case& options,
                            std::span<const int64_t> row_counts, Random random);

}  // namespace lossrt::tools
