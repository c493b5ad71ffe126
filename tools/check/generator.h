// Draws cases, whole or a part at a time.
#pragma once

#include "check/case.h"
#include "check/random.h"
#include "check/runner.h"

namespace lossrt::check {

// The options that cost per element, and so choose a kernel's variant.
void draw_variant(CrossEntropyCase& test, Random& random);

// The options and operands that every kernel serves. The shape, pass, dtype and variant must be
// set, and for a pointwise loss the placement too.
void draw_operands(CrossEntropyCase& test, Random& random);
void draw_operands(DivergenceCase& test, Random& random);
void draw_operands(PointwiseCase& test, Random& random);

// Strides and misalignments: none, the same for every tensor, or each tensor's own.
void draw_placement(Case& test, Random& random);

// Draws everything but the SKU.
CrossEntropyCase draw_cross_entropy(Random& random, int64_t most_elements);
DivergenceCase draw_divergence(Random& random, int64_t most_elements);
PointwiseCase draw_pointwise(Random& random, int64_t most_elements);

// Draws a case of the family and one of its candidate SKUs, and checks it.
void check_draw(Runner& runner, Family family, Random random, int64_t most_elements);

}  // namespace lossrt::check
