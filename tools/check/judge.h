// Holds a run's outputs to the oracle, within a plan's guarantee.
#pragma once

#include "check/case.h"
#include "check/error_record.h"

namespace lossrt::check {

// The case must hold stored values: see round_to_storage. Throws std::runtime_error at the first
// output that breaks its bound.
void judge(const CrossEntropyCase& test, const Outputs& outputs, const lossrt_guarantee& guarantee,
           ErrorRecord& errors);
void judge(const DivergenceCase& test, const Outputs& outputs, const lossrt_guarantee& guarantee,
           ErrorRecord& errors);
void judge(const PointwiseCase& test, const Outputs& outputs, const lossrt_guarantee& guarantee,
           ErrorRecord& errors);

// Throws, naming the output, unless the bits are the same. All NaNs count as one.
void require_identical(const Outputs& first, const Outputs& second);

}  // namespace lossrt::check
