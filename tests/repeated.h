// Runs a small case's rows many times over, to reach sizes that the oracle could not follow.
#pragma once

#include <cstdint>

#include "fixture.h"

namespace lossrt::test {

// The case has one batch, or the classes-middle layout, in which case its batches repeat. It has
// no optional input. A mean's gradient is scaled by the number of copies, so each
// copy should give what the case alone would. Judges the first and the last copy and up to 40 more,
// and returns the last one's outputs.
Outputs check_repeated(const Device& device, Case test, int64_t copies);

}  // namespace lossrt::test
