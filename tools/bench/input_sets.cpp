// Places input sets in the arena and fills them with seeded random values.
#include "bench/input_sets.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "text.h"

namespace lossrt::tools {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kMaxSets = 1024;
// A replay reads about this much, so that the few microseconds between replays are lost in it.
constexpr size_t kBytesPerReplay = 2'000'000'000;
constexpr size_t kFewestCalls = 4;
constexpr size_t kMostCalls = 200;
// The clock takes this many steps to settle.
constexpr int kSettlingSteps = 10;

const lossrt_operand& named(const std::vector<lossrt_operand>& operands, const Operand& operand) {
  return *std::ranges::find(operands, operand.name, &lossrt_operand::name);
}

bool holds_keys(const Region& region) {
  return !region.written && !is_float(region.type) && region.operand->holds != Holds::kIntegers;
}

}  // namespace

SetLayout::SetLayout(const Device& device, const Case& problem, size_t rotated_bytes) {
  if (problem.family->distribution == nullptr)
    fail("only a run on files can time {}", problem.family->title);
  const std::vector<lossrt_operand> operands =
      operands_of(problem.family->calls.select(device.context(), descriptor_of(problem), nullptr));
  for (const Operand& operand : problem.family->operands) {
    const lossrt_operand& planned = named(operands, operand);
    const bool flagged = problem.descriptor.integer("has_" + operand.name) != 0;
    if (planned.usage < (flagged ? LOSSRT_OPERAND_OPTIONAL : LOSSRT_OPERAND_REQUIRED)) continue;
    const bool written = planned.written != 0;
    const bool per_class = operand.axes == Axes::kColumns || operand.axes == Axes::kAllClasses;
    regions.push_back(
        {&operand, planned.element_type, 0, planned.bytes, written, per_class && !written});
  }
  std::ranges::sort(regions, {}, [](const Region& each) {
    return std::tuple(each.shared, each.written, each.operand);
  });

  const auto place = [this](Region& region) {
    region.offset = arena_bytes;
    arena_bytes += (region.bytes + kAlignment - 1) / kAlignment * kAlignment;
  };
  for (Region& region : regions) {
    if (!region.shared) place(region);
  }
  set_bytes = arena_bytes;
  const size_t read = std::max<size_t>(main_bytes(), 1);
  sets = static_cast<int>(std::clamp<size_t>((rotated_bytes + read - 1) / read, 1, kMaxSets));
  arena_bytes *= sets;
  for (Region& region : regions) {
    if (region.shared) place(region);
  }
  const int32_t real = real_dtype(problem.dtype());
  terms = {nullptr, real, 0, problem.terms() * element_bytes(real), true, true};
  place(terms);
}

InputSets::InputSets(BenchmarkDevice& on, const Workload& workload, SetLayout placed,
                     const StepProducts* products)
    : bench(on),
      problem(workload.problem),
      layout(std::move(placed)),
      divisor(static_cast<double>(problem.terms())),
      products_(products) {
  const auto fill = [&](const Region& region, int set, uint64_t seed) {
    const Grid grid = bench.grid_for(region.count());
    if (region.operand->holds == Holds::kIntegers) {
      // Lists of four labels on average, or the sign 1.
      const bool is_sign = problem.loss() == LOSSRT_LOSS_COSINE_EMBEDDING;
      const IndexTargets to{at(region, set), region.count(), -1, LOSSRT_TARGET_INDEX_I64};
      bench.launch(grid, FillTargets{to, is_sign ? 1 : 0, is_sign ? 1 : problem.shape.columns, seed,
                                     region.operand->axes == Axes::kElements ? 0.2F : 0});
      return;
    }
    if (holds_keys(region)) {
      const bool mask = region.operand->holds == Holds::kMask;
      bench.launch(
          grid, FillTargets{row_keys(region, set), mask ? 1 : 0, mask ? 1 : problem.shape.columns,
                            seed, static_cast<float>(workload.ignored_share)});
      return;
    }
    const auto [normal, scale, offset, step] =
        problem.family->distribution(problem, *region.operand);
    bench.launch(grid, FillValues{at(region, set), region.count(), seed, region.type, normal, scale,
                                  offset, step});
  };
  // The seeds make the inputs, so figures from different releases compare only while they stay.
  uint64_t seed = 1;
  const std::byte* class_weights = nullptr;
  for (const Region& region : layout.regions) {
    if (region.shared) fill(region, 0, seed);
    if (region.operand->axes == Axes::kAllClasses) class_weights = at(region);
  }
  for (int set = 0; set < layout.sets; ++set) {
    for (const Region& region : layout.regions) {
      if (!region.shared && !region.written) fill(region, set, ++seed);
    }
  }

  const auto keys = std::ranges::find_if(layout.regions, holds_keys);
  if (keys == layout.regions.end()) return;
  const auto kept = [&](const std::byte* weights) {
    return bench.sum(keys->count(),
                     SumKept{row_keys(*keys, 0), weights, layout.terms.type, nullptr});
  };
  kept_share = kept(nullptr) / static_cast<double>(problem.terms());
  divisor = kept(class_weights);
}

std::byte* InputSets::at(const Region& region, int set) const {
  return bench.arena.data() + (region.shared ? 0 : set * layout.set_bytes) + region.offset;
}

std::vector<Record> InputSets::arguments(const Plan& plan) const {
  const std::vector<lossrt_operand> operands = operands_of(plan);
  std::vector<Record> all(layout.sets, arguments_of(problem));
  for (const Region& region : layout.regions) {
    if (named(operands, *region.operand).usage == LOSSRT_OPERAND_REFUSED) continue;
    for (int set = 0; set < layout.sets; ++set)
      all[set].point(region.operand->name, at(region, set));
  }
  return all;
}

void InputSets::run(const Plan& plan, const Record& arguments, const Buffer& workspace) const {
  require_ok(problem.family->calls.run(plan.get(), arguments, workspace.data(), workspace.size(),
                                       bench.stream.get()));
}

double InputSets::time_us(int replays, const std::function<void(int)>& call) const {
  if (products_ == nullptr) return time_alone_us(replays, call);
  int turn = 0;
  const std::vector<double> all = bench.stream.time_us(2 * (kSettlingSteps + replays), [&] {
    turn % 2 == 0 ? products_->enqueue() : call(turn / 2 % layout.sets);
    ++turn;
  });
  std::vector<double> times;
  for (size_t i = (2 * kSettlingSteps) + 1; i < all.size(); i += 2) times.push_back(all[i]);
  return median(times);
}

double InputSets::time_alone_us(int replays, const std::function<void(int)>& call) const {
  const size_t wanted = std::clamp(kBytesPerReplay / layout.main_bytes(), kFewestCalls, kMostCalls);
  const int rounds = (static_cast<int>(wanted) + layout.sets - 1) / layout.sets;
  const int calls = bench.device.is_cuda() ? rounds * layout.sets : 1;
  const Graph graph(bench.stream, [&] {
    for (int i = 0; i < calls; ++i) call(i % layout.sets);
  });
  bench.evict_cache();
  // The first replay warms up, and lets the host queue the others ahead of the device.
  std::vector<double> times =
      bench.stream.time_us(replays + 1, [&] { graph.launch(bench.stream); });
  times.erase(times.begin());
  return median(times) / calls;
}

IndexTargets InputSets::row_keys(const Region& region, int set) const {
  if (region.operand->holds == Holds::kMask) {
    return {at(region, set), region.count(), 0, LOSSRT_TARGET_INDEX_U8};
  }
  return {at(region, set), region.count(), problem.descriptor.integer("ignore_index"),
          static_cast<int32_t>(problem.descriptor.integer("target_kind"))};
}

}  // namespace lossrt::tools
