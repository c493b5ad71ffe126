// Runs a small case's rows many times over, to reach sizes that the oracle could not follow.
#pragma once

#include <cstdint>

#include "fixture.h"

namespace lossrt::test {

// The case has one batch, or the classes-middle layout, in which case its batches repeat. It has
// no optional input, and a fused pass. A mean's gradient is scaled by the number of copies, so each
// copy should give what the case alone would. Judges the first and the last copy and up to 40 more,
// and returns the last one's outputs.
Outputs check_repeated(const tools::Device& device, CrossEntropyCase test, int64_t copies);
Outputs check_repeated(const tools::Device& device, DivergenceCase test, int64_t copies);
Outputs check_repeated(const tools::Device& device, PointwiseCase test, int64_t copies);

// Fills the buffer with its first `period` bytes, by copies on the device.
void replicate(const tools::Device& device, tools::Buffer& buffer, size_t period);

}  // namespace lossrt::test
