// Checks that a row's bits do not depend on the batch around it.
#pragma once

#include <cstdint>
#include <span>

#include "check/case.h"
#include "check/random.h"
#include "check/runner.h"

namespace lossrt::check {

// The per-row outputs of one row.
Outputs outputs_of_row(const Outputs& outputs, int64_t row, int64_t classes);

// `options` is a cross entropy or a divergence with a class count, a dtype and options. One drawn
// row runs alone, and then at the start, the end and a random place of a batch of each size, in
// each pass, with drawn neighbours, placement and candidate. Throws if any of its bits change.
template <typename AnyCase>
void check_batch_invariance(Runner& runner, const AnyCase& options,
                            std::span<const int64_t> row_counts, Random random);

}  // namespace lossrt::check
