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
  gradient = place(input.bytes);
  entropy = place(problem.has_entropy ? problem.terms() * real : 0);
  argmax = place(problem.has_argmax ? problem.terms() * sizeof(int64_t) : 0);
  loss = place(problem.reduction == LOSSRT_REDUCTION_NONE ? problem.terms() * real : real);
  set_bytes = arena_bytes;
  const size_t read = std::max<size_t>(input.bytes + targets.bytes, 1);
  sets = static_cast<int>(std::clamp<size_t>((rotated_bytes + read - 1) / read, 1, kMaxSets));
  arena_bytes *= sets;
  class_weights = place(problem.has_class_weights ? problem.classes * real : 0);
  row_losses = place(problem.is_pointwise() ? 0 : problem.terms() * real);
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

  fill(layout.class_weights, 0, real, /*normal=*/false, 1, 0.5F);
  for (int set = 0; set < layout.sets; ++set) {
    fill(layout.input, set, problem.dtype, /*normal=*/true, kDeviation);
    if (problem.is_pointwise()) {
      fill(layout.targets, set, problem.dtype, /*normal=*/true, kDeviation);
    } else if (problem.has_index_targets()) {
      rig.launch(rig.grid_for(problem.terms()),
                 FillTargets{index_targets(set), problem.classes, ++seed,
                             static_cast<float>(workload.ignored_share)});
    } else {
      // A row of soft targets sums to about 1.
      fill(layout.targets, set, problem.dtype, /*normal=*/false,
           2 / static_cast<float>(problem.classes));
    }
  }

  if (!problem.has_index_targets()) return;
  const auto kept = [&](const std::byte* class_weights) {
    return rig.sum(problem.terms(), SumKept{index_targets(0), class_weights, real, nullptr});
  };
  kept_share = kept(nullptr) / static_cast<double>(problem.terms());
  divisor = kept(at(layout.class_weights));
}

std::byte* InputSets::at(Region region, int set) const {
  return region.bytes == 0 ? nullptr : start_of(set) + region.offset;
}

IndexTargets InputSets::index_targets(int set) const {
  const Problem& problem = workload.problem;
  return {start_of(set) + layout.targets.offset, problem.terms(), problem.ignore_index,
          problem.target_kind};
}

Arguments InputSets::arguments(int set, int32_t pass) const {
  const Problem& problem = workload.problem;
  const auto with_common_fields = [&](auto args) {
    args.targets = at(layout.targets, set);
    if (pass != LOSSRT_PASS_BACKWARD) args.loss = at(layout.loss, set);
    if (pass != LOSSRT_PASS_FORWARD) args.gradient = at(layout.gradient, set);
    if (problem.normalizer) args.normalizer_value = *problem.normalizer;
    return args;
  };

  if (problem.is_pointwise()) {
    auto args = with_common_fields(initialised(lossrt_pointwise_args_init));
    args.input = at(layout.input, set);
    return args;
  }
  auto args = with_common_fields(initialised(lossrt_cross_entropy_args_init));
  args.logits = at(layout.input, set);
  args.class_weights = at(layout.class_weights);
  if (pass != LOSSRT_PASS_BACKWARD) {
    args.entropy = at(layout.entropy, set);
    args.argmax = reinterpret_cast<int64_t*>(at(layout.argmax, set));
  }
  return args;
}

}  // namespace lossrt::tools
