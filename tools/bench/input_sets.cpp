// Places input sets in the arena and fills them with seeded random values.
#include "bench/input_sets.h"

#include <algorithm>
#include <utility>

#include "device/elements.h"

namespace lossrt::tools {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kMaxSets = 1024;
constexpr float kDeviation = 3;

size_t target_bytes(const Problem& problem) {
  if (!problem.has_index_targets()) return problem.elements() * element_bytes(problem.dtype);
  switch (problem.target_kind) {
    case LOSSRT_TARGET_INDEX_I64: return problem.terms() * sizeof(int64_t);
    case LOSSRT_TARGET_INDEX_I32: return problem.terms() * sizeof(int32_t);
    default: return problem.terms();
  }
}

}  // namespace

SetLayout::SetLayout(const Problem& problem, size_t rotated_bytes) {
  const auto place = [this](size_t bytes) {
    const Region region{arena_bytes, bytes};
    arena_bytes += (bytes + kAlignment - 1) / kAlignment * kAlignment;
    return region;
  };
  const size_t real = element_bytes(real_dtype(problem.dtype));
  input = place(problem.elements() * element_bytes(problem.dtype));
  targets = place(target_bytes(problem));
  weights = place(problem.has_weights ? problem.elements() * real : 0);
  row_mask = place(problem.has_row_mask ? problem.terms() : 0);
  gradient = place(input.bytes);
  targets_gradient = place(problem.has_targets_gradient ? input.bytes : 0);
  entropy = place(problem.has_entropy ? problem.terms() * real : 0);
  argmax = place(problem.has_argmax ? problem.terms() * sizeof(int64_t) : 0);
  loss = place(problem.reduction == LOSSRT_REDUCTION_NONE ? problem.terms() * real : real);
  set_bytes = arena_bytes;
  const size_t read = std::max<size_t>(input.bytes + targets.bytes, 1);
  sets = static_cast<int>(std::clamp<size_t>((rotated_bytes + read - 1) / read, 1, kMaxSets));
  arena_bytes *= sets;
  class_weights = place(problem.has_class_weights ? problem.classes * real : 0);
  pos_weights = place(problem.has_pos_weights ? problem.classes * problem.inner * real : 0);
  terms = place(problem.terms() * real);
}

InputSets::InputSets(Rig& on, Workload of, const SetLayout& placed)
    : rig(on),
      workload(std::move(of)),
      layout(placed),
      divisor(static_cast<double>(workload.problem.terms())) {
  const Problem& problem = workload.problem;
  const int32_t real = real_dtype(problem.dtype);
  uint64_t seed = 0;
  const auto fill = [&](Region region, int set, int32_t dtype, bool normal, float scale,
                        float offset = 0) {
    const auto count = static_cast<int64_t>(region.bytes / element_bytes(dtype));
    rig.launch(rig.grid_for(count),
               FillValues{at(region, set), count, ++seed, dtype, normal, scale, offset});
  };

  const auto fill_weights = [&](Region region, int set) {
    fill(region, set, real, /*normal=*/false, 1, 0.5F);
  };
  const auto fill_keys = [&](int set, int64_t lowest, int64_t count) {
    rig.launch(rig.grid_for(problem.terms()),
               FillTargets{row_keys(set), lowest, count, ++seed,
                           static_cast<float>(workload.ignored_share)});
  };

  fill_weights(problem.has_pos_weights ? layout.pos_weights : layout.class_weights, 0);
  for (int set = 0; set < layout.sets; ++set) {
    fill(layout.input, set, problem.dtype, /*normal=*/true, kDeviation);
    if (problem.has_index_targets()) {
      fill_keys(set, 0, problem.classes);
    } else if (problem.is_divergence() || kRegression.holds(problem.loss)) {
      fill(layout.targets, set, problem.dtype, /*normal=*/true, kDeviation);
    } else {
      // Probabilities: each up to 1, or summing to about 1 over a row.
      fill(layout.targets, set, problem.dtype, /*normal=*/false,
           problem.is_pointwise() ? 1 : 2 / static_cast<float>(problem.classes));
    }
    if (problem.has_weights) fill_weights(layout.weights, set);
    if (problem.has_row_mask) fill_keys(set, 1, 1);
  }

  if (!problem.has_index_targets() && !problem.has_row_mask) return;
  const auto kept = [&](const std::byte* class_weights) {
    return rig.sum(problem.terms(), SumKept{row_keys(0), class_weights, real, nullptr});
  };
  kept_share = kept(nullptr) / static_cast<double>(problem.terms());
  divisor = kept(at(layout.class_weights));
}

std::byte* InputSets::at(Region region, int set) const {
  return region.bytes == 0 ? nullptr : start_of(set) + region.offset;
}

IndexTargets InputSets::row_keys(int set) const {
  const Problem& problem = workload.problem;
  if (problem.has_row_mask) {
    return {start_of(set) + layout.row_mask.offset, problem.terms(), 0, LOSSRT_TARGET_INDEX_U8};
  }
  return {start_of(set) + layout.targets.offset, problem.terms(), problem.ignore_index,
          problem.target_kind};
}

Operands InputSets::operands(int set) const {
  return {.input = at(layout.input, set),
          .targets = at(layout.targets, set),
          .loss = at(layout.loss, set),
          .gradient = at(layout.gradient, set),
          .row_mask = at(layout.row_mask, set),
          .class_weights = at(layout.class_weights),
          .entropy = at(layout.entropy, set),
          .argmax = at(layout.argmax, set),
          .weights = at(layout.weights, set),
          .pos_weights = at(layout.pos_weights),
          .targets_gradient = at(layout.targets_gradient, set)};
}

}  // namespace lossrt::tools
