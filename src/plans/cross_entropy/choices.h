// Cross entropy's SKUs: a walk, and a variant of its kernel.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plans/cross_entropy/problem.h"
#include "plans/walks/choices.h"

namespace lossrt::plans::cross_entropy {

struct KernelVariant {
  std::string_view name;
  uint32_t features = 0;
};

struct Choice {
  KernelVariant variant;
  walks::Walk walk;
  bool thrifty = false;  // see walks::Schedule
};

walks::Job job_of(const Desc& desc);

std::vector<Choice> ranked_choices(const Desc& desc, const cuda::Properties& device,
                                   const lossrt_preference& preference);

std::string sku_name(const Desc& desc, const Choice& choice);
bool is_sku(std::string_view name);

}  // namespace lossrt::plans::cross_entropy
