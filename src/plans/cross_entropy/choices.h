// Cross entropy's SKUs: which there are, what each can serve, and which is expected to be fastest.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cuda/properties.h"
#include "plans/cross_entropy/problem.h"

namespace lossrt::plans::cross_entropy {

struct Walk {
  enum Kind : uint8_t { kHost, kNarrow, kWide, kSplit, kStrided };

  Kind kind = kHost;
  int lanes = 0;       // threads that share a row, or a slice of one
  int slices = 1;      // blocks that share a row
  bool async = false;  // threads copy vectors, as before Hopper, and not the copy engine

  bool operator==(const Walk&) const = default;
};

struct KernelVariant {
  std::string_view name;
  uint32_t features = 0;
};

struct Choice {
  KernelVariant variant;
  Walk walk;
};

std::vector<Choice> ranked_choices(const Desc& desc, const cuda::Properties& device,
                                   bool batch_invariant);

// Why the walk cannot serve the descriptor on the device, or null.
const char* decline_reason(const Desc& desc, const cuda::Properties& device, const Walk& walk);

// Whether it sums a row as the one walk does that is chosen without regard to rows, strides or
// pass.
bool is_batch_invariant(const Desc& desc, const cuda::Properties& device, const Walk& walk);

std::string sku_name(const Desc& desc, const Choice& choice);
bool is_sku(std::string_view name);

}  // namespace lossrt::plans::cross_entropy
