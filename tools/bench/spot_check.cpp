// Computes the sampled references once, and compares any number of plans with them.
#include "bench/spot_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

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

}  // namespace

SpotCheck::SpotCheck(const InputSets& inputs)
    : inputs_(inputs),
      problem_(inputs.workload.problem),
      layout_(inputs.layout),
      real_(real_dtype(problem_.dtype)) {
  if (problem_.is_pointwise()) {
    sample_elements();
  } else {
    sample_rows();
  }
}

void SpotCheck::sample_rows() {
  const lossrt_cross_entropy_desc desc = problem_.cross_entropy_desc(LOSSRT_PASS_FUSED);
  const std::vector<double> class_weights =
      read(layout_.class_weights, real_, 0, problem_.has_class_weights ? problem_.classes : 0);
  const int64_t logits = problem_.class_stride() == 1 ? kSampledLogits : kSampledStridedLogits;
  for (const int64_t position :
       sample_positions(problem_.terms(), std::clamp<int64_t>(logits / problem_.classes, 3, 16))) {
    const std::vector<double> row_logits = read_row(layout_.input, position);
    std::vector<double> soft_targets;
    check::Row row;
    if (problem_.has_index_targets()) {
      row.target = read_integer(layout_.targets, position);
    } else {
      soft_targets = read_row(layout_.targets, position);
    }
    row.logits = row_logits;
    row.soft_targets = soft_targets;
    row.class_weights = class_weights;
    row.upstream = inputs_.divisor == 0 ? 0 : 1 / inputs_.divisor;
    rows_.push_back({position, check::reference_row(desc, row)});
  }
}

void SpotCheck::sample_elements() {
  const lossrt_pointwise_desc desc = problem_.pointwise_desc(LOSSRT_PASS_FUSED);
  const int64_t count = std::min(kElementsPerSample, problem_.elements());
  for (const int64_t first : sample_positions(problem_.elements() - count + 1, kElementSamples)) {
    const std::vector<double> input = read(layout_.input, problem_.dtype, first, count);
    const std::vector<double> targets = read(layout_.targets, problem_.dtype, first, count);
    SampledElements& sample = elements_.emplace_back(SampledElements{first, {}});
    for (int64_t i = 0; i < count; ++i) {
      sample.references.push_back(check::reference_element(desc, input[i], targets[i]));
    }
  }
}

void SpotCheck::require_correct(const Plan& plan, const Buffer& workspace) const {
  const int32_t pass = info_of(plan).pass;
  const bool with_gradient = pass != LOSSRT_PASS_FORWARD;
  const lossrt_guarantee guarantee = guarantee_of(plan);
  const auto poison = [&](Region region) {
    inputs_.rig.arena.fill(kPoison, region.offset, region.bytes);
  };

  // The timed call writes no row losses, so those come from a run of their own.
  Arguments arguments = inputs_.arguments(0, pass);
  if (auto* args = std::get_if<lossrt_cross_entropy_args>(&arguments)) {
    args->row_losses = inputs_.at(layout_.row_losses);
    poison(layout_.row_losses);
    run_plan(plan, arguments, workspace, inputs_.rig.stream);
  }
  for (const Region region : {layout_.loss, layout_.entropy, layout_.argmax}) poison(region);
  if (with_gradient) poison(layout_.gradient);
  run_plan(plan, inputs_.arguments(0, pass), workspace, inputs_.rig.stream);

  for (const SampledRow& sample : rows_) check_row(sample, guarantee, with_gradient);
  const double total = problem_.is_pointwise() ? sum(layout_.input, problem_.dtype, layout_.targets)
                                               : sum(layout_.row_losses, real_);
  if (!std::isfinite(total)) throw std::runtime_error("wrong result: a row's loss is not finite");
  const double mean = total / inputs_.divisor;
  require(check::Expected{mean, guarantee.loss_relative * std::abs(mean)}.rounded_to(real_),
          read(layout_.loss, real_, 0, 1)[0], real_, [] { return "the mean"; });

  if (!with_gradient) return;
  for (const SampledElements& sample : elements_) check_gradient(sample, guarantee);
  if (!std::isfinite(sum(layout_.gradient, problem_.dtype))) {
    throw std::runtime_error("wrong result: part of the gradient is unwritten or not finite");
  }
}

void SpotCheck::check_row(const SampledRow& sample, const lossrt_guarantee& guarantee,
                          bool with_gradient) const {
  const int64_t row = sample.row;
  const check::RowReference& reference = sample.reference;
  const auto of_row = [row](const char* output) {
    return [row, output] { return fmt::format("the {} of row {}", output, row); };
  };
  require(check::expected_loss(guarantee, reference).rounded_to(real_),
          read(layout_.row_losses, real_, row, 1)[0], real_, of_row("loss"));
  if (problem_.has_entropy) {
    require(check::expected_entropy(guarantee, reference), read(layout_.entropy, real_, row, 1)[0],
            real_, of_row("entropy"));
  }
  if (problem_.has_argmax) {
    require({static_cast<double>(reference.argmax)},
            static_cast<double>(read_integer(layout_.argmax, row)), real_, of_row("argmax"));
  }
  if (!with_gradient) return;
  const std::vector<double> gradient = read_row(layout_.gradient, row);
  for (int64_t i = 0; i < problem_.classes; ++i) {
    require(check::expected_gradient(guarantee, reference, i), gradient[i], problem_.dtype,
            [&] { return fmt::format("the gradient of row {}, class {}", row, i); });
  }
}

void SpotCheck::check_gradient(const SampledElements& sample,
                               const lossrt_guarantee& guarantee) const {
  const std::vector<double> gradient =
      read(layout_.gradient, problem_.dtype, sample.first, std::ssize(sample.references));
  for (size_t i = 0; i < gradient.size(); ++i) {
    require(check::expected_gradient(guarantee, sample.references[i], 1 / inputs_.divisor),
            gradient[i], problem_.dtype,
            [&] { return fmt::format("the gradient of element {}", sample.first + i); });
  }
}

std::vector<double> SpotCheck::read(Region region, int32_t dtype, int64_t first,
                                    int64_t count) const {
  std::vector<std::byte> bytes(count * element_bytes(dtype));
  inputs_.rig.arena.download(bytes, region.offset + first * element_bytes(dtype));
  return decode(dtype, bytes);
}

std::vector<double> SpotCheck::read_row(Region region, int64_t row) const {
  const int64_t stride = problem_.class_stride();
  const int64_t first = row / stride * stride * problem_.classes + row % stride;
  if (stride == 1) return read(region, problem_.dtype, first, problem_.classes);
  std::vector<double> values(problem_.classes);
  for (int64_t i = 0; i < problem_.classes; ++i) {
    values[i] = read(region, problem_.dtype, first + i * stride, 1)[0];
  }
  return values;
}

int64_t SpotCheck::read_integer(Region region, int64_t row) const {
  const size_t width = region.bytes / problem_.terms();
  int64_t value = 0;
  inputs_.rig.arena.download(std::as_writable_bytes(std::span(&value, 1)).first(width),
                             region.offset + row * width);
  return width == sizeof(int32_t) ? static_cast<int32_t>(value) : value;
}

double SpotCheck::sum(Region region, int32_t dtype, Region targets) const {
  const auto count = static_cast<int64_t>(region.bytes / element_bytes(dtype));
  return inputs_.rig.sum(count, SumValues{inputs_.at(region), inputs_.at(targets), count, dtype,
                                          problem_.beta, nullptr});
}

}  // namespace lossrt::tools
