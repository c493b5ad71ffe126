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
  template <typename Reference>
  struct Sample {
    int64_t position;
    Reference reference;
  };
  using ElementRun = std::vector<check::ElementReference>;

  [[nodiscard]] std::vector<int64_t> row_positions() const;
  void sample(const lossrt_cross_entropy_desc& desc);
  void sample(const lossrt_divergence_desc& desc);
  void sample(const lossrt_pointwise_desc& desc);

  void write_terms(const Plan& plan, const Buffer& workspace) const;
  void check_row(const auto& sample, const lossrt_guarantee& guarantee, bool with_gradient) const;
  void check_statistics(const Sample<check::RowReference>& sample,
                        const lossrt_guarantee& guarantee) const;
  void check_elements(const Sample<ElementRun>& sample, const lossrt_guarantee& guarantee,
                      bool with_gradient) const;
  [[nodiscard]] double read_real(Region region, int64_t index) const;

  const InputSets& inputs_;
  const Problem& problem_;
  const SetLayout& layout_;
  int32_t real_;
  double upstream_;  // of each term
  std::vector<Sample<check::RowReference>> rows_;
  std::vector<Sample<check::DivergenceReference>> divergences_;
  std::vector<Sample<ElementRun>> elements_;
};

}  // namespace lossrt::tools
