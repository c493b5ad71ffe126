// Tests a device against the precision guarantee: the work of `lossrt verify`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "check/runner.h"
#include "device/device.h"

namespace lossrt::check {

struct Verification {
  size_t skus = 0;
  Report bounds;       // every SKU against the oracle
  Report determinism;  // every SKU twice
  Report batch_invariance;
};

// The oracle runs on the host's cores, and a machine with few gets fewer sizes for each SKU.
Verification verify(const tools::Device& device, uint64_t seed);

}  // namespace lossrt::check
