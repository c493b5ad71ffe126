// Takes every SKU to the sizes where its code changes path, at every misalignment.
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

}  // namespace lossrt::tools
