// Checks a plan's results on the first input set before it is timed.
#pragma once

#include <vector>

#include "bench/input_sets.h"

namespace lossrt::tools {

// Sampled rows or runs of elements are held to the plan's guarantee by the oracle. The mean is held
// to an f64 sum of all its terms, and every element of every gradient must have been written.
class SpotCheck {
 public:
  // Overwrites the sampled hidden states, if there are any, so that their logits are exact.
  explicit SpotCheck(const InputSets& inputs);

  // Runs the plan, and throws std::runtime_error at the first wrong value.
  void require_correct(const Plan& plan, const Buffer& workspace);

 private:
  std::vector<double> read(const Region& region, int64_t first, int64_t count) const;
  // The region's part of the sample at this position, or nothing if it is not sampled.
  std::vector<double> read_sample(const Region& region, int64_t position) const;
  double sum_of(const Region& region) const;
  void write_terms(const Plan& plan, const Buffer& workspace) const;
  void check_sample(int64_t position, const lossrt_guarantee& guarantee);

  const InputSets& inputs_;
  const Case& problem_;
  std::vector<int64_t> positions_;  // of each sample's first term
  Case sample_;                     // one at a time, as a case of its own with no reduction
};

}  // namespace lossrt::tools
