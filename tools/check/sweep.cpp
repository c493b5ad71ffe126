// Takes every SKU to the sizes where its code changes path, at every misalignment.
#include <algorithm>
#include <map>

#include "check/draws.h"
#include "check/promises.h"
#include "check/shards.h"
#include "device/elements.h"
#include "oracle/judge.h"

namespace lossrt::tools {
namespace {

// The kernels' geometry, in vectors of 16 bytes.
constexpr int64_t kTile = 4;
constexpr int64_t kNarrowStage = 1024;
constexpr int64_t kNarrowMostTiles = 8;
constexpr int64_t kResidentSlice = 4096;
constexpr int64_t kPiecesBeforeSpill = 8;
constexpr int64_t kStridedClasses = 16;

// With one lane, a row goes in runs of 8, 4, 2 and 1 classes, and a span has 128 rows.
std::vector<Shape> thread_per_row_shapes(int64_t vector) {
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
  const int64_t round = walk.lanes * walk.slices * kStridedClasses;
  if (walk.name.ends_with("split")) {
    // Pieces have one to three rounds, and take turns in two slots.
    std::vector<Shape> shapes{{1, 5, 3}, {1, 131, 35 * round + 3}, {1, 1, 530 * round + 1}};
    for (const int64_t rounds : {1, 2, 3, 5}) shapes.push_back({2, 9, rounds * round + 7});
    return shapes;
  }
  return {{2, 9, round + 1},
          {2, 128 / walk.lanes + 1, round + 7},
          {1, 1, 3},
          {3, 33, 1},
          {2, 31, round - 1},
          {1, 256, round},
          {2, 257, kStridedClasses + 1},
          {3, 65, 3 * round + 3},
          {1, 17, 7 * round + 5},
          {1, 3, 150 * round + 1},
          {5, 1031, 2}};
}

// The host's vectors have up to 16 lanes, a chunk four vectors, a block 16 chunks, and a segment of
// a row 16384 classes.
std::vector<Shape> block_shapes() {
  return {{2, 9, 21},  {1, 1, 3},    {3, 33, 1},   {2, 31, 63},   {1, 9, 64},    {2, 5, 83},
          {1, 3, 256}, {1, 3, 1023}, {2, 2, 1025}, {1, 1, 16385}, {1, 3, 40000}, {5, 4099, 2}};
}

// A team grows from one thread to a block, with two vectors for each.
std::vector<Shape> team_shapes(int64_t vector) {
  return {
      {1, 9, 3 * vector + 1},  {1, 131, 1},          {1, 35, 8 * vector},      {1, 5, 64 * vector},
      {1, 3, 64 * vector + 1}, {1, 2, 513 * vector}, {1, 2, 1100 * vector + 3}};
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

// Around the rows and classes of a chunk. From 512 classes on, a dense weight gradient holds part
// of its own sum, and beyond 1024 the products take the odd ones apart.
std::vector<Shape> chunked_shapes(const Walk& walk) {
  const int64_t rows = walk.lanes;
  const int64_t classes = walk.slices == 1 ? 24 : walk.slices;
  std::vector<Shape> shapes{{1, 2 * rows + 1, 2 * classes + 1},
                            {1, rows, classes},
                            {1, rows + 1, classes - 1},
                            {1, 1, 1},
                            {1, rows + 1, 767},
                            {1, 3, 1029}};
  if (walk.kind == "whole") shapes.push_back({1, 130, 520});
  return shapes;
}

// The first is cheap, and serves a SKU that gets no other.
std::vector<Shape> shapes_of(const Sku& sku) {
  const int64_t vector = format_of(sku.dtype).per_vector;
  const std::string& kind = sku.walk.kind;
  if (!family_of(sku.loss).is_over_rows()) return flat_shapes(sku.walk, vector);
  if (family_of(sku.loss).draw_walks != nullptr) return chunked_shapes(sku.walk);
  if (kind == "narrow" && sku.walk.lanes == 1) return thread_per_row_shapes(vector);
  if (kind == "narrow") return narrow_shapes(sku.walk, vector);
  if (kind == "wide" || kind == "split" || kind == "shard") return sliced_shapes(sku.walk, vector);
  if (family_of(sku.loss).is_over_batches())
    return {{2, 9, 5}, {1, 1, 1}, {3, 70, 33}, {1, 4, 9001}};
  if (kind == "teams" || family_of(sku.loss).first_loss == LOSSRT_LOSS_MULTI_MARGIN)
    return team_shapes(vector);
  if (kind == "host") return block_shapes();
  if (kind == "strided" || kind == "gather") return strided_shapes(sku.walk);
  fail("no sizes are known for the walk {}", sku.walk.name);
}

int64_t cost_of(const Sku& sku, const Shape& shape, const Effort& effort) {
  const int64_t teams = family_of(sku.loss).is_over_rows() ? shape.all_rows() : 1;
  const int64_t runs = sku.sharded ? 4 : 1;
  return shape.elements() +
         effort.cost_per_thread * runs * teams * sku.walk.lanes * sku.walk.slices;
}

// A second tensor takes half of a narrow stage, so the sizes at its limit move to half that limit.
void halve_the_longest_rows(Case& test, const Sku& sku) {
  const int64_t half =
      kNarrowMostTiles / 2 * sku.walk.lanes * kTile * format_of(sku.dtype).per_vector;
  if (sku.walk.kind != "narrow" || test.has_index_targets() || test.shape.columns <= half) return;
  test.shape.columns -= half;
  for (const Operand& operand : test.family->operands) {
    std::vector<double>& values = test[operand.name];
    if (operand.axes == Axes::kAllClasses && !values.empty()) values.resize(test.shape.columns);
  }
}

// A third of the points stay dense and aligned, which is the fast path.
void place_oddly(Case& test, Random& random, int64_t contiguous) {
  if (random.chance(0.33)) return;
  const bool some_dense = random.chance(0.3);
  place_operands(test, random, [&] {
    if (some_dense && random.chance(0.7)) return Placement{random.between(0, 7)};
    return Placement{random.between(0, 7), (contiguous + 1) % 2 + 2 * random.between(0, 3),
                     random.between(0, 3)};
  });
  test.planned_strides = random.chance(0.5);
}

}  // namespace

std::vector<SweepPoint> plan_sweep(const std::vector<Sku>& skus, const Effort& effort,
                                   uint64_t seed) {
  std::map<std::tuple<int32_t, bool, std::string>, std::vector<const Sku*>> by_walk;
  for (const Sku& sku : skus) {
    by_walk[{family_of(sku.loss).first_loss, sku.sharded, sku.walk.name}].push_back(&sku);
  }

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
  const Sku& sku = *point.sku;
  Case test = sku.blank_case();
  const Family& family = *test.family;
  // With shards, the point's size is one shard's, and a small one lies before or after it.
  const int64_t own = point.shape.columns;
  const int64_t other = sku.sharded ? random.between(0, std::min<int64_t>(own, 40)) : 0;
  const Sharding sharding =
      random.chance(0.5) ? sharding_of({own, other}) : sharding_of({other, own});
  test.shape = {point.shape.batches, point.shape.rows, own + other};
  if (family.variants.size() > 1 && std::ranges::count(family.variants, sku.variant) == 0) {
    fail("no options are known for the variant {}", sku.variant);
  }
  family.apply_variant(test, sku.variant, &random);
  halve_the_longest_rows(test, sku);
  place_oddly(
      test, random,
      sku.layout == LOSSRT_LAYOUT_CLASSES_LAST ? test.shape.columns - other : test.shape.rows);
  family.draw_operands(test, random);
  family.fill_values(test, random, draw_kind_of_values(random));

  if (promise == Promise::kBounds) {
    sku.sharded ? check_sharded(runner, std::move(test), sharding) : runner.check(std::move(test));
    return;
  }
  const auto run = [&] {
    return sku.sharded ? run_sharded(runner, test, sharding) : runner.run(test);
  };
  const Outputs first = run();
  const Outputs second = run();
  in_context_of(test, nullptr, [&] { require_identical(first, second); });
}

}  // namespace lossrt::tools
