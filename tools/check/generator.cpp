// Draws cases, whole or a part at a time.
#include "check/generator.h"

#include <algorithm>
#include <bit>

#include "check/format.h"
#include "check/shards.h"
#include "check/skus.h"
#include "check/values.h"

namespace lossrt::check {
namespace {

std::vector<double> draw_many(int64_t count, const auto& draw) {
  std::vector<double> values(count);
  std::ranges::generate(values, draw);
  return values;
}

// Some are 0, which masks, and a few are negative.
std::vector<double> draw_weights(int64_t count, Random& random) {
  return draw_many(count, [&] { return random.chance(0.1) ? 0 : 1 + random.bell(); });
}

void draw_shared_operands(Case& test, auto& options, Random& random, int64_t unreduced_losses) {
  options.reduction =
      random.pick({LOSSRT_REDUCTION_NONE, LOSSRT_REDUCTION_MEAN, LOSSRT_REDUCTION_SUM});
  options.loss_type = random.chance(0.15) ? LOSSRT_VALUE_TYPE_INPUT : LOSSRT_VALUE_TYPE_REAL;
  options.empty_mean = random.pick({LOSSRT_EMPTY_MEAN_NAN, LOSSRT_EMPTY_MEAN_ZERO});
  const bool reduced = options.reduction != LOSSRT_REDUCTION_NONE;
  const int64_t losses = reduced ? 1 : unreduced_losses;
  const auto noise = [&] { return random.bell(); };

  if (options.reduction == LOSSRT_REDUCTION_MEAN && random.chance(0.3)) {
    test.normalizer = random.chance(0.05) ? 0 : random.pick({0.37, 5.0, 16384.0});
    test.normalizer_in_memory = random.chance(0.5);
  }
  if (options.pass != LOSSRT_PASS_BACKWARD && random.chance(0.1)) {
    test.prior_loss = draw_many(losses, noise);
  }
  if (options.pass == LOSSRT_PASS_FORWARD) return;
  if (random.chance(0.6)) {
    test.broadcast_upstream = !reduced && random.chance(0.2);
    test.upstream = draw_many(test.broadcast_upstream ? 1 : losses, noise);
  }
  if (random.chance(0.2)) test.gradient_scale = random.pick({0.3, 1024.0, 65536.0});
  if (random.chance(0.2)) test.gradient_scale_value = random.pick({-0.7, 128.0});
  test.in_place = random.chance(0.25);
  test.zero_padding = random.chance(0.2);
}

void draw_pass_and_dtype(auto& options, Random& random) {
  options.pass = random.pick({LOSSRT_PASS_FORWARD, LOSSRT_PASS_BACKWARD, LOSSRT_PASS_FUSED});
  options.dtype = random.pick(kDtypes);
}

// Half of all widths lie within 1 of a power of two, as tile sizes do.
int64_t draw_width(Random& random, int64_t most) {
  const int64_t width = random.magnitude(most);
  if (random.chance(0.5)) return width;
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(width)));
  return std::max<int64_t>(power + random.between(-1, 1), 1);
}

Shape draw_shape(Random& random, int64_t most_columns, int64_t most_elements, int64_t batches) {
  const int64_t columns = draw_width(random, most_columns);
  const int64_t most_rows = std::max<int64_t>(most_elements / columns / batches, 1);
  return {batches, random.chance(0.01) ? 0 : draw_width(random, most_rows), columns};
}

void draw_surplus(Case& test, Random& random, bool has_batches) {
  if (random.chance(0.75)) return;
  const auto more = [&](int64_t extent) {
    return random.pick<int64_t>({0, 1, random.magnitude(2 * extent + 1)});
  };
  test.surplus = {has_batches ? random.between(0, 1) : 0, more(test.shape.rows),
                  more(test.shape.columns)};
}

// Mostly one of the candidates, and else none, for the default.
template <typename AnyCase>
std::string draw_sku(const Runner& runner, Random& random, const AnyCase& test,
                     int64_t most_elements) {
  // Many short rows, each over many blocks, would take all the time and most of the memory.
  std::vector<const char*> skus = candidates_for(runner.device(), test);
  std::erase_if(skus, [&](const char* sku) {
    const Walk walk = walk_of(sku);
    return walk.family != "flat" &&
           test.shape.all_rows() * walk.lanes * walk.slices > 8 * most_elements;
  });
  return !skus.empty() && random.chance(0.7) ? random.pick(skus) : "";
}

template <typename AnyCase>
void check_any_candidate(Runner& runner, Random& random, AnyCase test, int64_t most_elements) {
  test.preference.sku = draw_sku(runner, random, test, most_elements);
  runner.check(std::move(test));
}

void check_any_sharding(Runner& runner, Random& random, int64_t most_elements) {
  // A shard gives each row a block, twice over, so many short rows are dear.
  CrossEntropyCase test = draw_cross_entropy(random, most_elements);
  while (test.options.layout != LOSSRT_LAYOUT_CLASSES_LAST ||
         test.shape.all_rows() > most_elements / 128) {
    test = draw_cross_entropy(random, most_elements);
  }
  const Sharding sharding = draw_sharding(random, test.shape.columns);
  test.preference.sku = draw_sku(runner, random, shard_of(test, sharding, 0), most_elements / 4);
  check_sharded(runner, std::move(test), sharding);
}

void draw_preference(Case& test, int32_t reduction, Random& random) {
  test.preference.batch_invariant = random.chance(0.2);
  if (reduction == LOSSRT_REDUCTION_NONE && random.chance(0.1))
    test.preference.max_workspace_bytes = 0;
}

}  // namespace

void draw_variant(CrossEntropyCase& test, Random& random) {
  // Few options reach the specialised kernels, and many the general one.
  const double often = random.pick({0.0, 0.15, 0.15, 0.6});
  auto& options = test.options;
  if (random.chance(often)) options.target_kind = LOSSRT_TARGET_SOFT;
  if (random.chance(often)) options.label_smoothing = random.pick({1e-4, 0.1, 0.1, 0.6, 1.0});
  if (random.chance(often)) options.softcap = random.pick({0.5, 15.0, 30.0, 100.0});
  options.has_entropy = random.chance(often) ? 1 : 0;
  options.has_argmax = random.chance(often) ? 1 : 0;
  if (random.chance(std::max(often, 0.2))) {
    test.class_weights = draw_many(
        test.shape.columns, [&] { return random.chance(0.1) ? 0 : random.uniform(0.05, 4); });
  }
}

void draw_operands(CrossEntropyCase& test, Random& random) {
  auto& options = test.options;
  const int64_t rows = test.shape.all_rows();
  draw_shared_operands(test, options, random, rows);
  if (options.layout != LOSSRT_LAYOUT_CLASSES_LAST) test.zero_padding = false;
  if (random.chance(0.25)) options.z_loss = random.pick({1e-4, 0.1});
  if (random.chance(0.25)) options.logit_scale = random.pick({0.05, 0.7, 1.25, 14.3});
  if (!test.is_soft()) {
    options.target_kind =
        random.pick({LOSSRT_TARGET_INDEX_I64, LOSSRT_TARGET_INDEX_I32, LOSSRT_TARGET_INDEX_U8});
    if (random.chance(0.3)) options.ignore_index = random.pick<int64_t>({-1, 1, 255, 1LL << 32});
    if (random.chance(0.3)) options.invalid_target = LOSSRT_INVALID_TARGET_IGNORE;
    if (options.pass == LOSSRT_PASS_FORWARD && test.class_weights.empty() &&
        options.label_smoothing == 0 && options.z_loss == 0 && random.chance(0.3)) {
      options.invalid_target = LOSSRT_INVALID_TARGET_TOP;
    }
  }
  if (random.chance(0.25)) test.row_weights = draw_weights(rows, random);
  if (options.pass != LOSSRT_PASS_FORWARD) {
    const auto noise = [&] { return random.bell(); };
    if (random.chance(0.2)) test.upstream_lse = draw_many(rows, noise);
    if (options.has_entropy != 0 && random.chance(0.6)) {
      test.upstream_entropy = draw_many(rows, noise);
    }
  }
  auto& wanted = test.wanted;
  for (bool* output : {&wanted.row_losses, &wanted.lse, &wanted.entropy, &wanted.z_terms,
                       &wanted.argmax, &wanted.divisor, &wanted.invalid_count}) {
    *output = random.chance(0.7);
  }
}

void draw_operands(DivergenceCase& test, Random& random) {
  const int64_t rows = test.shape.all_rows();
  draw_shared_operands(test, test.options, random, rows);
  if (random.chance(0.5)) test.options.temperature = random.pick({0.07, 0.7, 2.0, 4.0, 20.0});
  if (test.options.loss == LOSSRT_LOSS_JENSEN_SHANNON) {
    test.options.beta = random.pick({0.001, 0.1, 0.5, 0.5, 0.9, 0.999});
  }
  if (random.chance(0.3)) {
    test.row_mask.resize(rows);
    for (int64_t& keeps : test.row_mask) keeps = random.pick({0, 1, 1, 1, 255});
  }
  if (random.chance(0.25)) test.row_weights = draw_weights(rows, random);
  test.wanted = {random.chance(0.7), random.chance(0.7)};
}

void draw_operands(PointwiseCase& test, Random& random) {
  auto& options = test.options;
  draw_shared_operands(test, options, random, test.shape.elements());
  options.beta = random.pick({0.0, 1e-3, 1.0 / 9, 1.0, 1.0, 2.5});
  options.delta = random.pick({1e-3, 0.3, 1.0, 1.0, 2.5});
  options.alpha = random.pick({-1.0, 0.0, 0.25, 0.25, 0.9, 1.0});
  options.gamma = random.pick({0.0, 0.3, 1.0, 2.0, 2.0, 5.1, 16.0});
  // Half of the cases have no extras, which is the fast path.
  if (random.chance(0.5)) return;
  // An extra often lies as the input does, so that both go as vectors.
  const auto draw_place = [&] {
    return random.chance(0.7) ? test.input_at
                              : Placement{random.pick({0, 3}), random.pick({0, 1, 8})};
  };
  if (random.chance(0.6)) {
    options.weights_type = random.pick({LOSSRT_VALUE_TYPE_REAL, LOSSRT_VALUE_TYPE_INPUT});
    test.broadcast_weights = random.chance(0.3);
    test.weights =
        draw_weights(test.broadcast_weights ? test.shape.columns : test.shape.elements(), random);
    test.weights_at = draw_place();
  }
  if (options.loss == LOSSRT_LOSS_BCE_WITH_LOGITS && random.chance(0.7)) {
    test.broadcast_pos_weights = random.chance(0.3);
    test.pos_weights = draw_many(test.broadcast_pos_weights ? 1 : test.shape.columns, [&] {
      return random.pick({0.0, 100.0, random.uniform(), random.uniform(1, 9)});
    });
  }
  if (is_regression(options.loss) && options.pass != LOSSRT_PASS_FORWARD && random.chance(0.6)) {
    options.has_targets_gradient = 1;
    test.targets_in_place = random.chance(0.3);
    test.targets_gradient_at = draw_place();
  }
}

void draw_placement(Case& test, Random& random) {
  test.planned_strides = random.chance(0.5);
  if (random.chance(0.3)) return;
  const auto draw = [&] {
    return Placement{random.between(0, 7), random.pick<int64_t>({0, 8, random.magnitude(70)}),
                     random.pick<int64_t>({0, random.magnitude(70)})};
  };
  const bool alike = random.chance(0.4);
  test.input_at = draw();
  test.targets_at = alike ? test.input_at : draw();
  test.gradient_at = alike ? test.input_at : draw();
  test.misalignment = random.between(0, 7);
}

CrossEntropyCase draw_cross_entropy(Random& random, int64_t most_elements) {
  CrossEntropyCase test;
  draw_pass_and_dtype(test.options, random);
  const bool middle = random.chance(0.2);
  if (middle) test.options.layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
  test.shape = draw_shape(random, middle ? most_elements / 8 : most_elements, most_elements,
                          random.pick({1, 1, 1, 2, 5}));
  draw_surplus(test, random, true);
  draw_variant(test, random);
  draw_operands(test, random);
  draw_placement(test, random);
  fill_values(test, random, draw_kind_of_values(random));
  draw_preference(test, test.options.reduction, random);
  return test;
}

DivergenceCase draw_divergence(Random& random, int64_t most_elements) {
  DivergenceCase test;
  test.options.loss = random.pick(kDivergences);
  draw_pass_and_dtype(test.options, random);
  test.shape = draw_shape(random, most_elements, most_elements, random.pick({1, 1, 1, 2, 5}));
  draw_surplus(test, random, true);
  draw_operands(test, random);
  draw_placement(test, random);
  fill_values(test, random, draw_kind_of_values(random));
  draw_preference(test, test.options.reduction, random);
  return test;
}

PointwiseCase draw_pointwise(Random& random, int64_t most_elements) {
  PointwiseCase test;
  test.options.loss = random.pick(kPointwiseLosses);
  draw_pass_and_dtype(test.options, random);
  test.shape = draw_shape(random, most_elements, most_elements, 1);
  draw_surplus(test, random, false);
  draw_placement(test, random);
  draw_operands(test, random);
  fill_values(test, random, draw_kind_of_values(random));
  return test;
}

void check_draw(Runner& runner, Family family, Random random, int64_t most_elements) {
  const auto check = [&](auto test) {
    check_any_candidate(runner, random, std::move(test), most_elements);
  };
  switch (family) {
    case Family::kCrossEntropy: check(draw_cross_entropy(random, most_elements)); break;
    case Family::kSharded: check_any_sharding(runner, random, most_elements); break;
    case Family::kDivergence: check(draw_divergence(random, most_elements)); break;
    case Family::kPointwise: check(draw_pointwise(random, most_elements)); break;
  }
}

}  // namespace lossrt::check
