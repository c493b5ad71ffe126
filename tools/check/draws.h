// Draws cases of any family, whole or a part at a time.
#pragma once

#include <algorithm>

#include "check/random.h"
#include "model/case.h"

namespace lossrt::tools {

class Runner;

std::vector<double> draw_many(int64_t count, const auto& draw) {
  std::vector<double> values(count);
  for (double& value : values) value = static_cast<double>(draw());
  return values;
}
std::vector<double> draw_noise(int64_t count, Random& random);
// Some are 0, which masks, and a few are negative.
std::vector<double> draw_weights(int64_t count, Random& random);
Values draw_kind_of_values(Random& random);

// The run's extents, and the descriptor's surplus over them.
void draw_shape(Case& test, Random& random, int64_t most_columns, int64_t most_elements);
// Strides and misalignments: none, the same for every operand, or each operand's own.
void draw_placement(Case& test, Random& random);
// Gives each operand with strides a placement from `draw`, or all the same one.
void place_operands(Case& test, Random& random, const std::function<Placement()>& draw);

// The reduction, the upstream gradient with its scales, and which optional outputs are wanted.
void draw_shared_operands(Case& test, Random& random);
// Whether a gradient of the input's shape takes the input's place, and zeroes its padding.
void draw_gradient_placement(Case& test, Random& random);

struct KindOfCase {
  const Family* family;
  bool sharded;
};
// Each family, and again with shards if it can have them.
std::vector<KindOfCase> kinds_of_cases();

// Draws a case and one of its SKUs, and checks it.
void check_draw(Runner& runner, KindOfCase kind, Random random, int64_t most_elements);

}  // namespace lossrt::tools
