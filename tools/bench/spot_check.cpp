// Computes the sampled references once, and compares any number of plans with them.
#include "bench/spot_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "bench/readback.h"
#include "check/bounds.h"
#include "device/elements.h"

namespace lossrt::tools {
namespace {

constexpr int64_t kSampledLogits = 1 << 18;
// Strided classes are fetched from the device one by one.
constexpr int64_t kSampledStridedLogits = 1 << 9;
constexpr int64_t kElementsPerSample = 4096;
constexpr int64_t kElementSamples = 8;
constexpr uint8_t kPoison = 0xff;  // NaN in every dtype

// The first and last positions below `end`, and random ones between them.
std::vector<int64_t> sample_positions(int64_t end, int64_t count) {
  std::vector<int64_t> positions = {0, end - 1};
  while (std::ssize(positions) < count) {
    positions.push_back(static_cast<int64_t>(random_bits(end, positions.size()) % end));
  }
  return positions;
}

void require(const check::Expected& expected, double result, int32_t dtype, const auto& what) {
  if (expected.admits(result, dtype)) return;
  throw std::runtime_error(fmt::format("wrong result: {} is {:.9g}, not {:.9g} within {:.2g}",
                                       what(), result, expected.value, expected.bound()));
}

auto of_row(const char* output, int64_t row) {
  return [=] { return fmt::format("the {} of row {}", output, row); };
}

}  // namespace

SpotCheck::SpotCheck(const InputSets& inputs)
    : inputs_(inputs),
      problem_(inputs.workload.problem),
      layout_(inputs.layout),
      real_(real_dtype(problem_.dtype)),
      upstream_(inputs.divisor == 0 ? 0 : 1 / inputs.divisor) {
  const Descriptor desc = problem_.descriptor(LOSSRT_PASS_FUSED);
  if (problem_.is_pointwise()) {
    sample(std::get<lossrt_pointwise_desc>(desc));
  } else if (problem_.is_divergence()) {
    sample(std::get<lossrt_divergence_desc>(desc));
  } else {
    sample(std::get<lossrt_cross_entropy_desc>(desc));
  }
}

std::vector<int64_t> SpotCheck::row_positions() const {
  const int64_t logits = problem_.class_stride() == 1 ? kSampledLogits : kSampledStridedLogits;
  return sample_positions(problem_.terms(), std::clamp<int64_t>(logits / problem_.classes, 3, 16));
}

void SpotCheck::sample(const lossrt_cross_entropy_desc& desc) {
  const std::vector<double> class_weights =
      read_values(inputs_, layout_.class_weights, real_, 0, problem_.classes);
  for (const int64_t position : row_positions()) {
    const std::vector<double> logits = read_row(inputs_, layout_.input, position);
    std::vector<double> soft_targets;
    check::Row row{.logits = logits, .class_weights = class_weights, .upstream = upstream_};
    if (problem_.has_index_targets()) {
      row.target = read_integer(inputs_, layout_.targets, position);
    } else {
      soft_targets = read_row(inputs_, layout_.targets, position);
      row.soft_targets = soft_targets;
    }
    rows_.push_back({position, check::reference_row(desc, row)});
  }
}

void SpotCheck::sample(const lossrt_divergence_desc& desc) {
  for (const int64_t position : row_positions()) {
    const std::vector<double> logits = read_row(inputs_, layout_.input, position);
    const std::vector<double> teacher = read_row(inputs_, layout_.targets, position);
    const bool kept =
        !problem_.has_row_mask || read_integer(inputs_, layout_.row_mask, position) != 0;
    const check::DivergenceRow row{.logits = logits,
                                   .teacher = teacher,
                                   .row_weight = kept ? 1.0 : 0.0,
                                   .upstream = upstream_};
    divergences_.push_back({position, check::reference_row(desc, row)});
  }
}

void SpotCheck::sample(const lossrt_pointwise_desc& desc) {
  const int64_t count = std::min(kElementsPerSample, problem_.elements());
  const auto pos_weights = read_values(inputs_, layout_.pos_weights, real_, 0, desc.columns);
  for (const int64_t first : sample_positions(problem_.elements() - count + 1, kElementSamples)) {
    const auto input = read_values(inputs_, layout_.input, problem_.dtype, first, count);
    const auto targets = read_values(inputs_, layout_.targets, problem_.dtype, first, count);
    const auto weights = read_values(inputs_, layout_.weights, real_, first, count);
    ElementRun run(count);
    for (int64_t i = 0; i < count; ++i) {
      run[i] = check::reference_element(
          desc, input[i], targets[i], weights.empty() ? 1 : weights[i],
          pos_weights.empty() ? 1 : pos_weights[(first + i) % desc.columns]);
    }
    elements_.push_back({first, std::move(run)});
  }
}

// The timed call writes no terms, so those come from a run of their own.
void SpotCheck::write_terms(const Plan& plan, const Buffer& workspace) const {
  const Rig& rig = inputs_.rig;
  Operands operands = inputs_.operands(0);
  if (!problem_.is_pointwise()) {
    operands.row_losses = inputs_.at(layout_.terms);
    return run_plan(plan, arguments_for(problem_, info_of(plan).pass, operands), workspace,
                    rig.stream);
  }
  Problem unreduced = problem_;
  unreduced.reduction = LOSSRT_REDUCTION_NONE;
  operands.loss = inputs_.at(layout_.terms);
  run_plan(select_plan(rig.device.context(), unreduced, LOSSRT_PASS_FORWARD, {}),
           arguments_for(unreduced, LOSSRT_PASS_FORWARD, operands), Buffer(), rig.stream);
}

void SpotCheck::check_row(const auto& sample, const lossrt_guarantee& guarantee,
                          bool with_gradient) const {
  const int64_t row = sample.position;
  require(check::expected_loss(guarantee, sample.reference).rounded_to(real_),
          read_real(layout_.terms, row), real_, of_row("loss", row));
  if (!with_gradient) return;
  const std::vector<double> gradient = read_row(inputs_, layout_.gradient, row);
  for (int64_t i = 0; i < problem_.classes; ++i) {
    require(check::expected_gradient(guarantee, sample.reference, i), gradient[i], problem_.dtype,
            [&] { return fmt::format("the gradient of row {}, class {}", row, i); });
  }
}

void SpotCheck::check_statistics(const Sample<check::RowReference>& sample,
                                 const lossrt_guarantee& guarantee) const {
  const auto& [row, reference] = sample;
  if (problem_.has_entropy) {
    require(check::expected_entropy(guarantee, reference), read_real(layout_.entropy, row), real_,
            of_row("entropy", row));
  }
  if (problem_.has_argmax) {
    require({static_cast<double>(reference.argmax)},
            static_cast<double>(read_integer(inputs_, layout_.argmax, row)), real_,
            of_row("argmax", row));
  }
}

void SpotCheck::check_elements(const Sample<ElementRun>& sample, const lossrt_guarantee& guarantee,
                               bool with_gradient) const {
  const auto check_output = [&](const char* output, Region region, int32_t dtype, auto expected) {
    const std::vector<double> values =
        read_values(inputs_, region, dtype, sample.position, std::ssize(sample.reference));
    for (size_t i = 0; i < values.size(); ++i) {
      require(expected(sample.reference[i]), values[i], dtype,
              [&] { return fmt::format("the {} of element {}", output, sample.position + i); });
    }
  };
  const auto gradient_under = [&](double upstream) {
    return [&guarantee, upstream](const check::ElementReference& element) {
      return check::expected_gradient(guarantee, element, upstream);
    };
  };
  check_output("loss", layout_.terms, real_, [&](const check::ElementReference& element) {
    return check::expected_loss(guarantee, element).rounded_to(real_);
  });
  if (!with_gradient) return;
  check_output("gradient", layout_.gradient, problem_.dtype, gradient_under(upstream_));
  check_output("target's gradient", layout_.targets_gradient, problem_.dtype,
               gradient_under(-upstream_));
}

void SpotCheck::require_correct(const Plan& plan, const Buffer& workspace) const {
  const int32_t pass = info_of(plan).pass;
  const bool with_gradient = pass != LOSSRT_PASS_FORWARD;
  const lossrt_guarantee guarantee = guarantee_of(plan);
  const auto poison = [&](std::initializer_list<Region> regions) {
    for (const Region region : regions)
      inputs_.rig.arena.fill(kPoison, region.offset, region.bytes);
  };

  poison({layout_.terms});
  write_terms(plan, workspace);
  poison({layout_.loss, layout_.entropy, layout_.argmax});
  if (with_gradient) poison({layout_.gradient, layout_.targets_gradient});
  run_plan(plan, inputs_.arguments(0, pass), workspace, inputs_.rig.stream);

  for (const auto& sample : rows_) check_statistics(sample, guarantee);
  for (const auto& sample : rows_) check_row(sample, guarantee, with_gradient);
  for (const auto& sample : divergences_) check_row(sample, guarantee, with_gradient);
  for (const auto& sample : elements_) check_elements(sample, guarantee, with_gradient);

  const double total = read_sum(inputs_, layout_.terms, real_);
  if (!std::isfinite(total)) throw std::runtime_error("wrong result: a term is not finite");
  const double mean = total / inputs_.divisor;
  require(check::Expected{mean, guarantee.loss_relative * std::abs(mean)}.rounded_to(real_),
          read_real(layout_.loss, 0), real_, [] { return "the mean"; });
  if (with_gradient &&
      !std::isfinite(read_sum(inputs_, layout_.gradient, problem_.dtype) +
                     read_sum(inputs_, layout_.targets_gradient, problem_.dtype))) {
    throw std::runtime_error("wrong result: part of the gradient is unwritten or not finite");
  }
}

double SpotCheck::read_real(Region region, int64_t index) const {
  return read_values(inputs_, region, real_, index, 1).front();
}

}  // namespace lossrt::tools
