// Reads samples of a run back from the device, and gives each to the oracle.
#include "bench/spot_check.h"

#include <algorithm>
#include <cmath>

#include "oracle/judge.h"
#include "text.h"

namespace lossrt::tools {
namespace {

constexpr int64_t kSampledLogits = 1 << 18;
constexpr int64_t kElementsPerSample = 4096;
constexpr int64_t kElementSamples = 8;
constexpr uint8_t kPoison = 0xff;  // NaN in every dtype

// The distance between a row's classes, in elements.
int64_t class_stride(const Case& problem) {
  const bool middle = problem.descriptor.integer("layout") == LOSSRT_LAYOUT_CLASSES_MIDDLE;
  return middle ? problem.shape.rows : 1;
}

// The first and last positions below `end`, and random ones between them.
std::vector<int64_t> sample_positions(int64_t end, int64_t count) {
  std::vector<int64_t> positions = {0, end - 1};
  while (std::ssize(positions) < count) {
    positions.push_back(static_cast<int64_t>(random_bits(end, positions.size()) % end));
  }
  return positions;
}

// Each logit of such a row is a sum of three weights. The guarantee for a full row is too wide, in
// 16 bits, to show most faults.
std::vector<double> sparse_hidden_state(int64_t row, int64_t features) {
  std::vector<double> state(features);
  state[random_bits(row, 0) % features] = -1;
  state.front() = state.back() = 1;
  return state;
}

}  // namespace

SpotCheck::SpotCheck(const InputSets& inputs)
    : inputs_(inputs), problem_(inputs.problem), sample_(problem_) {
  sample_.descriptor.set("reduction", LOSSRT_REDUCTION_NONE);
  sample_.arguments.set("gradient_scale_value", inputs.divisor == 0 ? 0 : 1 / inputs.divisor);
  if (problem_.family->is_over_rows()) {
    const int64_t classes = problem_.shape.columns;
    sample_.shape = {1, 1, classes};
    positions_ =
        sample_positions(problem_.terms(), std::clamp<int64_t>(kSampledLogits / classes, 3, 16));
  } else {
    sample_.shape = {1, 1, std::min(kElementsPerSample, problem_.terms())};
    positions_ = sample_positions(problem_.terms() - sample_.terms() + 1, kElementSamples);
  }

  for (const Region& region : inputs.layout.regions) {
    if (region.written) continue;
    if (read_sample(region, 0).empty())
      sample_[region.operand->name] = read(region, 0, region.count());
    if (!region.operand->name.ends_with("hidden")) continue;
    for (const int64_t row : positions_) {
      const auto bytes =
          encode(region.type,
                 sparse_hidden_state(row, problem_.descriptor.integer(region.operand->width)));
      inputs.bench.arena.upload(bytes, region.offset + row * bytes.size());
    }
  }
}

std::vector<double> SpotCheck::read(const Region& region, int64_t first, int64_t count) const {
  std::vector<std::byte> bytes(count * element_bytes(region.type));
  inputs_.bench.arena.download(bytes, region.offset + first * element_bytes(region.type));
  return decode(region.type, bytes);
}

std::vector<double> SpotCheck::read_sample(const Region& region, int64_t position) const {
  const Axes axes = problem_.axes_of(*region.operand);
  const int64_t width = sample_.view_of(*region.operand).shape.columns;
  const int64_t stride = class_stride(problem_);
  std::vector<double> values;
  if (!problem_.family->is_over_rows()) {
    if (axes == Axes::kElements) return read(region, position, width);
    if (axes != Axes::kColumns) return {};
    const std::vector<double> columns = read(region, 0, region.count());
    for (int64_t i = 0; i < width; ++i) values.push_back(columns[(position + i) % columns.size()]);
  } else if (axes == Axes::kElements && stride != 1) {
    const int64_t first = position / stride * stride * width + position % stride;
    const BenchmarkDevice& bench = inputs_.bench;
    const Buffer gathered(bench.device, width * sizeof(double));
    bench.launch(bench.grid_for(width),
                 GatherValues{inputs_.at(region) + first * element_bytes(region.type), width,
                              stride, region.type, reinterpret_cast<double*>(gathered.data())});
    values = decode(LOSSRT_DTYPE_F64, gathered.download());
  } else if (axes == Axes::kElements || axes == Axes::kRows || axes == Axes::kRowsByFeatures) {
    values = read(region, position * width, width);
  }
  return values;
}

double SpotCheck::sum_of(const Region& region) const {
  return inputs_.bench.sum(region.count(),
                           SumValues{inputs_.at(region), region.count(), region.type, nullptr});
}

// The timed call writes no terms, so those come from a run of their own.
void SpotCheck::write_terms(const Plan& plan, const Buffer& workspace) const {
  const auto run = [&](const Plan& of, const char* field) {
    Record arguments = inputs_.arguments(of).front();
    arguments.point(field, inputs_.at(inputs_.layout.terms));
    inputs_.run(of, arguments, workspace);
  };
  if (problem_.arguments.has("row_losses")) return run(plan, "row_losses");
  Case unreduced = in_pass(problem_, LOSSRT_PASS_FORWARD);
  unreduced.descriptor.set("reduction", LOSSRT_REDUCTION_NONE);
  run(plan_for(inputs_.bench.device, unreduced), "loss");
}

void SpotCheck::check_sample(int64_t position, const lossrt_guarantee& guarantee) {
  Outputs outputs{{"loss", read(inputs_.layout.terms, position, sample_.terms())}};
  for (const Region& region : inputs_.layout.regions) {
    const std::string& name = region.operand->name;
    if (is_gradient(name) && sample_.pass() == LOSSRT_PASS_FORWARD) continue;
    std::vector<double> values = read_sample(region, position);
    if (!values.empty()) (region.written ? outputs[name] : sample_[name]) = std::move(values);
  }
  try {
    ErrorRecord errors;
    judge(sample_, outputs, guarantee, errors);
  } catch (const WrongValue& wrong) {
    std::string place = formatted("element {}", position + wrong.index);
    if (problem_.family->is_over_rows()) place = formatted("row {}", position);
    if (problem_.family->is_over_rows() && is_gradient(wrong.output)) {
      place += formatted(", {} {}", wrong.output == "gradient" ? "class" : "feature", wrong.index);
    }
    fail("wrong result: the {} of {} {}", wrong.output, place, wrong.finding);
  }
}

void SpotCheck::require_correct(const Plan& plan, const Buffer& workspace) {
  const SetLayout& layout = inputs_.layout;
  const lossrt_guarantee guarantee = guarantee_of(plan);
  const auto poison = [&](const Region& region) {
    if (region.written) inputs_.bench.arena.fill(kPoison, region.offset, region.bytes);
  };
  poison(layout.terms);
  write_terms(plan, workspace);
  std::ranges::for_each(layout.regions, poison);
  inputs_.run(plan, inputs_.arguments(plan).front(), workspace);

  sample_.descriptor.set("pass", info_of(plan).pass);
  for (const int64_t position : positions_) check_sample(position, guarantee);

  const double total = sum_of(layout.terms);
  if (!std::isfinite(total)) fail("wrong result: a term is not finite");
  for (const Region& region : layout.regions) {
    if (region.operand->name != "loss") continue;
    const Expected mean =
        within(total / inputs_.divisor, guarantee.loss_relative, 0).rounded_to(region.type);
    const double result = read(region, 0, 1).front();
    if (mean.admits(result, region.type)) continue;
    fail("wrong result: the mean {}", WrongValue("loss", 0, result, mean).finding);
  }
  for (const Region& region : layout.regions) {
    if (!is_gradient(region.operand->name) || sample_.pass() == LOSSRT_PASS_FORWARD) continue;
    if (std::isfinite(sum_of(region))) continue;
    fail("wrong result: part of the {} is unwritten or not finite", region.operand->name);
  }
}

}  // namespace lossrt::tools
