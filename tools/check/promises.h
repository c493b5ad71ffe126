// The checks of a plan's promises: bounds and determinism for every SKU, and batch invariance.
#pragma once

#include <cstdint>
#include <vector>

#include "check/random.h"
#include "check/runner.h"
#include "check/skus.h"

namespace lossrt::tools {

// Every SKU runs at least once, and every size of a walk with at least one of its SKUs. Between
// those limits, a dear size is spread over fewer SKUs.
struct Effort {
  int64_t cost_per_size;    // the elements that a SKU spends on each size, on average
  int64_t cost_per_thread;  // of starting one GPU thread, in elements
  int64_t most_classes;
};

struct SweepPoint {
  const Sku* sku;
  Shape shape;
};

// The points refer to `skus`.
std::vector<SweepPoint> plan_sweep(const std::vector<Sku>& skus, const Effort& effort,
                                   uint64_t seed);

enum class Promise : uint8_t { kBounds, kDeterminism };

// Draws the operands, placement and values.
void check_point(Runner& runner, const SweepPoint& point, Random random,
                 Promise promise = Promise::kBounds);

// One row's part of the outputs of a run without reduction.
Outputs outputs_of_row(const Outputs& outputs, int64_t row, int64_t rows);

// `options` has a class count, a dtype and options. One drawn row runs alone, and then at the
// start, the end and a random place of a batch of each size, in each pass, with drawn neighbours,
// placement and candidate. Throws if any of its bits change.
void check_batch_invariance(Runner& runner, const Case& options,
                            std::span<const int64_t> row_counts, Random random);

}  // namespace lossrt::tools
