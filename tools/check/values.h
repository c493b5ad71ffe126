// Fills a case's inputs and targets with values that strain the arithmetic.
#pragma once

#include "check/case.h"
#include "check/random.h"

namespace lossrt::check {

// A huge or NaN term hides every other fault in a sum, so not all cases may have one.
enum class Values : uint8_t {
  kOrdinary,  // losses of like size
  kHard,      // also masks, huge offsets, confident rows, ramps, ties and the type's extremes
  kNonFinite  // also NaN, infinite losses and targets that are reported
};

Values draw_kind_of_values(Random& random);

// The shape and the options must be set.
void fill_values(CrossEntropyCase& test, Random& random, Values kind);
void fill_values(DivergenceCase& test, Random& random, Values kind);
void fill_values(PointwiseCase& test, Random& random, Values kind);

}  // namespace lossrt::check
