// Checks a plan's results on the first input set before it is timed.
#pragma once

#include <vector>

#include "bench/input_sets.h"
#include "check/reference.h"

namespace lossrt::tools {

// Sampled rows or elements are held to the plan's guarantee, against the f64 reference. The mean is
// held to an f64 sum of all its terms, and every element of the gradient must have been written.
class SpotCheck {
 public:
  explicit SpotCheck(const InputSets& inputs);

  // Runs the plan, and throws std::runtime_error at the first wrong value.
  void require_correct(const Plan& plan, const Buffer& workspace) const;

 private:
  struct SampledRow {
    int64_t row;
    check::RowReference reference;
  };
  struct SampledElements {
    int64_t first;
    std::vector<check::ElementReference> references;
  };

  void sample_rows();
  void sample_elements();
  void check_row(const SampledRow& sample, const lossrt_guarantee& guarantee,
                 bool with_gradient) const;
  void check_gradient(const SampledElements& sample, const lossrt_guarantee& guarantee) const;

  [[nodiscard]] std::vector<double> read(Region region, int32_t dtype, int64_t first,
                                         int64_t count) const;
  [[nodiscard]] std::vector<double> read_row(Region region, int64_t row) const;
  [[nodiscard]] int64_t read_integer(Region region, int64_t row) const;
  [[nodiscard]] double sum(Region region, int32_t dtype, Region targets = {}) const;

  const InputSets& inputs_;
  const Problem& problem_;
  const SetLayout& layout_;
  int32_t real_;
  std::vector<SampledRow> rows_;
  std::vector<SampledElements> elements_;
};

}  // namespace lossrt::tools
