// Finds a device's SKUs through the candidates calls, and reads their geometry from their names.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "check/case.h"
#include "device/device.h"

namespace lossrt::check {

// Such as "wide_t256_c4": the family "wide", 256 threads, 4 slices.
struct Walk {
  std::string name;
  std::string family;
  int64_t lanes = 1;   // of a block, on one row
  int64_t slices = 1;  // blocks on one row
};

Walk walk_of(std::string_view sku);

struct Sku {
  std::string name;
  Walk walk;
  Family family;
  int32_t loss;
  int32_t pass;
  int32_t dtype;
  int32_t layout;
  std::string variant;
};

// Sorted by name. A SKU that serves both layouts, or with and without shards, is listed for each.
std::vector<Sku> skus_of(const tools::Device& device);

inline constexpr std::string_view kVariants[] = {"plain",   "smooth", "soft",
                                                 "softcap", "policy", "general"};

// Turns on the options that a variant is for; all of them for "general". The shape must be set.
void apply_variant(CrossEntropyCase& test, std::string_view variant);

}  // namespace lossrt::check
