// The parts of a drawn case that every family shares.
#include "check/draws.h"

#include <bit>

#include "check/shards.h"
#include "check/skus.h"
#include "device/elements.h"

namespace lossrt::tools {
namespace {

// Half of all widths lie within 1 of a power of two, as tile sizes do.
int64_t draw_width(Random& random, int64_t most) {
  const int64_t width = random.magnitude(most);
  if (random.chance(0.5)) return width;
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(width)));
  return std::max<int64_t>(power + random.between(-1, 1), 1);
}

// All but the SKU.
Case draw_case(const Family& family, Random& random, int64_t most_elements) {
  Case test(random.pick(family.losses()));
  test.descriptor.set("pass", random.pick(tables::kPassWords).value);
  test.descriptor.set("dtype", random.pick(kDtypes));
  family.draw_problem(test, random, most_elements);
  draw_placement(test, random);
  family.draw_operands(test, random);
  family.fill_values(test, random, draw_kind_of_values(random));
  if (!family.promises_batch_invariance) return test;
  test.preference.batch_invariant = random.chance(0.2);
  if (test.descriptor.integer("reduction") == LOSSRT_REDUCTION_NONE && random.chance(0.1)) {
    test.preference.max_workspace_bytes = 0;
  }
  return test;
}

// Mostly one of the candidates, and else none, for the default.
std::string draw_sku(const Device& device, Random& random, const Case& test,
                     int64_t most_elements) {
  std::vector<const char*> skus = candidates_for(device, test);
  if (const auto draw_walks = test.family->draw_walks) {
    return with_walk(random.pick(skus), random.pick(draw_walks(test.planned_shape(), random)));
  }
  // Many short rows, each over many blocks, would take all the time and most of the memory.
  std::erase_if(skus, [&](const char* sku) {
    const Walk walk = walk_of(sku);
    return test.family->is_over_rows() &&
           test.shape.all_rows() * walk.lanes * walk.slices > 8 * most_elements;
  });
  return !skus.empty() && random.chance(0.7) ? random.pick(skus) : "";
}

}  // namespace

std::vector<double> draw_noise(int64_t count, Random& random) {
  return draw_many(count, [&] { return random.bell(); });
}

std::vector<double> draw_weights(int64_t count, Random& random) {
  return draw_many(count, [&] { return random.chance(0.1) ? 0 : 1 + random.bell(); });
}

Values draw_kind_of_values(Random& random) {
  return random.pick({Values::kOrdinary, Values::kOrdinary, Values::kHard, Values::kHard,
                      Values::kHard, Values::kNonFinite});
}

void draw_shape(Case& test, Random& random, int64_t most_columns, int64_t most_elements) {
  const bool has_batches = test.descriptor.has("batches");
  const int64_t batches = has_batches ? random.pick({1, 1, 1, 2, 5}) : 1;
  const int64_t columns = draw_width(random, most_columns);
  const int64_t most_rows = std::max<int64_t>(most_elements / columns / batches, 1);
  test.shape = {batches, random.chance(0.01) ? 0 : draw_width(random, most_rows), columns};
  if (random.chance(0.75)) return;
  const auto more = [&](int64_t extent) {
    return random.pick<int64_t>({0, 1, random.magnitude(2 * extent + 1)});
  };
  test.surplus = {has_batches ? random.between(0, 1) : 0, more(test.shape.rows), more(columns)};
}

void draw_placement(Case& test, Random& random) {
  test.planned_strides = random.chance(0.5);
  if (random.chance(0.3)) return;
  place_operands(test, random, [&] {
    return Placement{random.between(0, 7), random.pick<int64_t>({0, 8, random.magnitude(70)}),
                     random.pick<int64_t>({0, random.magnitude(70)})};
  });
}

void place_operands(Case& test, Random& random, const std::function<Placement()>& draw) {
  const bool alike = random.chance(0.4);
  const Placement shared = draw();
  for (const Operand& operand : test.family->operands) {
    if (test.has_strides(operand)) test.at[operand.name] = alike ? shared : draw();
  }
  test.misalignment = random.between(0, 7);
}

void draw_shared_operands(Case& test, Random& random) {
  const int32_t reduction = random.pick(tables::kReductionWords).value;
  test.descriptor.set("reduction", reduction);
  test.descriptor.set("empty_mean", random.pick(tables::kEmptyMeanWords).value);
  if (random.chance(0.2)) test.descriptor.set("loss_type", LOSSRT_VALUE_TYPE_INPUT);
  if (reduction == LOSSRT_REDUCTION_MEAN && random.chance(0.35)) {
    const double normalizer = random.chance(0.05) ? 0 : random.pick({0.37, 5.0, 16384.0});
    if (random.chance(0.5)) {
      test["normalizer"] = {normalizer};
    } else {
      test.arguments.set("normalizer_value", normalizer);
    }
  }
  if (test.pass() != LOSSRT_PASS_BACKWARD && random.chance(0.15)) {
    test["loss"] = draw_noise(reduction == LOSSRT_REDUCTION_NONE ? test.terms() : 1, random);
  }
  for (const tables::Field& field : test.arguments.fields()) {
    if (field.kind == tables::Kind::kOutput && random.chance(0.3)) test.unwanted.insert(field.name);
  }
  if (test.pass() == LOSSRT_PASS_FORWARD) return;
  if (random.chance(0.6)) {
    const bool reduced = reduction != LOSSRT_REDUCTION_NONE;
    const bool broadcast = !reduced && random.chance(0.2);
    test.arguments.set("broadcast_upstream", broadcast);
    test["upstream"] = draw_noise(reduced || broadcast ? 1 : test.terms(), random);
  }
  if (random.chance(0.2)) test["gradient_scale"] = {random.pick({0.3, 1024.0, 65536.0})};
  if (random.chance(0.2)) test.arguments.set("gradient_scale_value", random.pick({-0.7, 128.0}));
}

void draw_gradient_placement(Case& test, Random& random) {
  if (test.pass() == LOSSRT_PASS_FORWARD) return;
  if (random.chance(0.25)) test.in_place.insert("gradient");
  if (test.descriptor.integer("layout") != LOSSRT_LAYOUT_CLASSES_LAST) return;
  test.arguments.set("zero_padding", random.chance(0.2));
}

std::vector<KindOfCase> kinds_of_cases() {
  std::vector<KindOfCase> kinds;
  for (const Family& family : families()) {
    kinds.push_back({&family, false});
    if (family.calls.descriptor.has("shards")) kinds.push_back({&family, true});
  }
  return kinds;
}

void check_draw(Runner& runner, KindOfCase kind, Random random, int64_t most_elements) {
  Case test = draw_case(*kind.family, random, most_elements);
  if (!kind.sharded) {
    test.preference.sku = draw_sku(runner.device(), random, test, most_elements);
    runner.check(std::move(test));
    return;
  }
  // A shard gives each row a block, twice over, so many short rows are dear.
  while (test.descriptor.integer("layout") != LOSSRT_LAYOUT_CLASSES_LAST ||
         test.shape.all_rows() > most_elements / 128) {
    test = draw_case(*kind.family, random, most_elements);
  }
  const Sharding sharding = draw_sharding(random, test);
  test.preference.sku =
      draw_sku(runner.device(), random, shard_of(test, sharding, 0), most_elements / 4);
  check_sharded(runner, std::move(test), sharding);
}

}  // namespace lossrt::tools
