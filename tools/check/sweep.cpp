// Takes every SKU to the sizes where its code changes path, at every misalignment.
#include "check/sweep.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "check/format.h"
#include "check/generator.h"
#include "check/judge.h"
#include "check/shards.h"
#include "check/values.h"

namespace lossrt::check {
namespace {

// The kernels' geometry, in vectors of 16 bytes.
constexpr int64_t kTile = 4;
constexpr int64_t kNarrowStage = 1024;
constexpr int64_t kNarrowMostTiles = 8;
constexpr int64_t kResidentSlice = 4096;
constexpr int64_t kPiecesBeforeSpill = 8;
constexpr int64_t kStridedClasses = 8;

// With one lane, a row goes in runs of 8, 4, 2 and 1 classes, and a span has 128 rows.
std::vector<Shape> solo_shapes(int64_t vector) {
  std::vector<Shape> shapes{{1, vector + 1, 15}, {3, 3, 8}, {2, 257, 1}, {2, 256, 19}};
  for (const int64_t classes : {2, 3, 4, 7, 9, 16, 17, 31}) shapes.push_back({1, 131, classes});
  // The longest that it takes with soft targets.
  const int64_t most = std::min<int64_t>(128, kNarrowMostTiles / 2 * kTile * vector);
  for (const int64_t classes : {most - 1, most}) shapes.push_back({1, 129, classes});
  return shapes;
}

std::vector<Shape> narrow_shapes(const Walk& walk, int64_t vector) {
  const int64_t round = walk.lanes * kTile * vector;
  const int64_t most = kNarrowMostTiles * round;
  std::vector<Shape> shapes{{1, vector + 1, round + 1}, {3, 3, round - 1}, {1, vector + 1, 1}};
  // These rows fill a stage and start another.
  for (const int64_t classes : {int64_t{2}, walk.lanes * vector + 1, round - 1, round, round + 1,
                                2 * round + vector, most - 1, most}) {
    shapes.push_back({1, std::max(kNarrowStage * vector / classes + 3, vector), classes});
  }
  return shapes;
}

std::vector<Shape> sliced_shapes(const Walk& walk, int64_t vector) {
  const int64_t piece = walk.slices * walk.lanes * kTile * vector;
  const int64_t resident = walk.slices * kResidentSlice * vector;
  std::vector<Shape> shapes{{1, 2, walk.slices * 9 * vector + 3}, {2, 1, 1}};
  for (const int64_t classes : {vector + 1, walk.slices * vector - 1, piece / kTile + 1, piece - 1,
                                piece, piece + 1, resident - 1, resident, resident + 1,
                                resident * 7 / 4 + 3, (kPiecesBeforeSpill + 1) * piece + 5}) {
    // Rows with an odd stride, one for each element of a vector, start at every misalignment.
    shapes.push_back({1, classes > (1 << 16) ? 2 : vector, classes});
  }
  return shapes;
}

std::vector<Shape> strided_shapes(const Walk& walk) {
  const int64_t round = walk.lanes * kStridedClasses;
  return {{2, 9, round + 1},
          {1, 1, 3},
          {3, 33, 1},
          {2, 31, round - 1},
          {1, 256, round},
          {2, 257, kStridedClasses + 1},
          {3, 65, 3 * round + 3},
          {1, 3, 300 * round + 1},
          {5, 1031, 2}};
}

std::vector<Shape> flat_shapes(const Walk& walk, int64_t vector) {
  const int64_t block = std::max<int64_t>(walk.lanes, 32) * kTile * vector;
  std::vector<Shape> shapes{
      {1, vector + 1, 37}, {1, 3, block + 1}, {1, 300, 1}, {1, 5, 4 * vector}, {1, 90, 7 * vector}};
  for (const int64_t columns :
       {int64_t{1}, vector - 1, vector, vector + 1, block - 1, block, block + 1, 3 * block + 5}) {
    shapes.push_back({1, 1, columns});
  }
  return shapes;
}

// The first is cheap, and serves a SKU that gets no other.
std::vector<Shape> shapes_of(const Sku& sku) {
  const int64_t vector = format_of(sku.dtype).per_vector;
  const std::string& family = sku.walk.family;
  if (sku.family == Family::kPointwise) return flat_shapes(sku.walk, vector);
  if (family == "narrow" && sku.walk.lanes == 1) return solo_shapes(vector);
  if (family == "narrow") return narrow_shapes(sku.walk, vector);
  if (family == "wide" || family == "split" || family == "shard")
    return sliced_shapes(sku.walk, vector);
  if (family == "strided" || family == "host") return strided_shapes(sku.walk);
  throw std::invalid_argument("no sizes are known for the walk " + sku.walk.name);
}

int64_t cost_of(const Sku& sku, const Shape& shape, const Effort& effort) {
  const int64_t teams = sku.family == Family::kPointwise ? 1 : shape.all_rows();
  const int64_t runs = sku.family == Family::kSharded ? 4 : 1;
  return shape.elements() +
         effort.cost_per_thread * runs * teams * sku.walk.lanes * sku.walk.slices;
}

// A second tensor takes half of a narrow stage, so the sizes at its limit move to half that limit.
void halve_the_longest_rows(Case& test, const Sku& sku) {
  const int64_t half =
      kNarrowMostTiles / 2 * sku.walk.lanes * kTile * format_of(sku.dtype).per_vector;
  if (sku.walk.family == "narrow" && test.shape.columns > half) test.shape.columns -= half;
}

// A third of the points stay dense and aligned, which is the fast path.
void place_oddly(Case& test, Random& random, int64_t contiguous) {
  if (random.chance(0.33)) return;
  const auto draw = [&] {
    return Placement{random.between(0, 7), (contiguous + 1) % 2 + 2 * random.between(0, 3),
                     random.between(0, 3)};
  };
  const bool alike = random.chance(0.4);
  test.input_at = draw();
  if (random.chance(0.3)) test.input_at = {.misalignment = test.input_at.misalignment};
  test.targets_at = alike ? test.input_at : draw();
  test.gradient_at = alike ? test.input_at : draw();
  test.misalignment = random.between(0, 7);
  test.planned_strides = random.chance(0.5);
}

template <typename AnyCase>
AnyCase start_case(const SweepPoint& point) {
  AnyCase test;
  test.shape = point.shape;
  test.preference.sku = point.sku->name;
  test.options.pass = point.sku->pass;
  test.options.dtype = point.sku->dtype;
  return test;
}

// `run` makes the case's calls, and holds them to the guarantee if its second argument says so.
void finish_case(auto test, Random& random, Promise promise, const auto& run) {
  draw_operands(test, random);
  fill_values(test, random, draw_kind_of_values(random));
  if (promise == Promise::kBounds) {
    run(test, true);
    return;
  }
  const Outputs first = run(test, false);
  const Outputs second = run(test, false);
  try {
    require_identical(first, second);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(test.preference.sku + ": " + error.what() + "; " + describe(test));
  }
}

CrossEntropyCase start_cross_entropy(const SweepPoint& point, int64_t other_classes,
                                     Random& random) {
  const Sku& sku = *point.sku;
  auto test = start_case<CrossEntropyCase>(point);
  test.shape.columns += other_classes;
  test.options.layout = sku.layout;
  if (sku.variant == "general" && random.chance(0.7)) {
    draw_variant(test, random);
  } else {
    apply_variant(test, sku.variant);
  }
  if (test.is_soft()) halve_the_longest_rows(test, sku);
  if (!test.class_weights.empty()) test.class_weights.resize(test.shape.columns);
  place_oddly(test, random,
              sku.layout == LOSSRT_LAYOUT_CLASSES_LAST ? test.shape.columns - other_classes
                                                       : test.shape.rows);
  return test;
}

template <typename AnyCase>
AnyCase start_other_loss(const SweepPoint& point, Random& random) {
  auto test = start_case<AnyCase>(point);
  test.options.loss = point.sku->loss;
  halve_the_longest_rows(test, *point.sku);
  place_oddly(test, random, test.shape.columns);
  return test;
}

}  // namespace

std::vector<SweepPoint> plan_sweep(const std::vector<Sku>& skus, const Effort& effort,
                                   uint64_t seed) {
  std::map<std::pair<Family, std::string>, std::vector<const Sku*>> by_walk;
  for (const Sku& sku : skus) by_walk[{sku.family, sku.walk.name}].push_back(&sku);

  Random random(seed);
  std::vector<SweepPoint> points;
  for (auto& [walk, group] : by_walk) {
    // Shuffled, so that the dearest sizes do not all fall to one pass or dtype.
    const int64_t size = std::ssize(group);
    for (int64_t i = 1; i < size; ++i) std::swap(group[i], group[random.between(0, i)]);
    for (int64_t turn = 0; turn < size; ++turn) {
      const Sku& sku = *group[turn];
      const std::vector<Shape> shapes = shapes_of(sku);
      const size_t before = points.size();
      for (int64_t i = 0; i < std::ssize(shapes); ++i) {
        const int64_t period = 1 + cost_of(sku, shapes[i], effort) / effort.cost_per_size;
        const bool due = turn == i % size || (period < size && random.between(1, period) == 1);
        if (due && shapes[i].columns <= effort.most_classes) points.push_back({&sku, shapes[i]});
      }
      if (points.size() == before) points.push_back({&sku, shapes[0]});
    }
  }
  return points;
}

void check_point(Runner& runner, const SweepPoint& point, Random random, Promise promise) {
  const auto run = [&](const auto& test, bool judged) {
    return judged ? runner.check(test) : runner.run(test);
  };
  switch (point.sku->family) {
    case Family::kCrossEntropy:
      finish_case(start_cross_entropy(point, 0, random), random, promise, run);
      break;
    case Family::kDivergence:
      finish_case(start_other_loss<DivergenceCase>(point, random), random, promise, run);
      break;
    case Family::kPointwise:
      finish_case(start_other_loss<PointwiseCase>(point, random), random, promise, run);
      break;
    case Family::kSharded: {
      // The point's size is one shard's, and a small one lies before or after it.
      const int64_t own = point.shape.columns;
      const int64_t other = random.between(0, std::min<int64_t>(own, 40));
      const Sharding sharding =
          random.chance(0.5) ? sharding_of({own, other}) : sharding_of({other, own});
      finish_case(start_cross_entropy(point, other, random), random, promise,
                  [&](const CrossEntropyCase& test, bool judged) {
                    return judged ? check_sharded(runner, test, sharding)
                                  : run_sharded(runner, test, sharding);
                  });
    }
  }
}

}  // namespace lossrt::check
