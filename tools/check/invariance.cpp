// Checks that a row's bits do not depend on the batch around it.
#include <algorithm>

#include "check/draws.h"
#include "check/promises.h"
#include "oracle/judge.h"
#include "text.h"

namespace lossrt::tools {
namespace {

Case draw_batch(Case test, int64_t rows, Random& random, Values kind) {
  test.shape.rows = rows;
  test.descriptor.set("reduction", LOSSRT_REDUCTION_NONE);
  test.descriptor.set("pass", LOSSRT_PASS_FUSED);
  test.preference.batch_invariant = true;
  test["upstream"].assign(rows, 0.7);
  test.family->fill_values(test, random, kind);
  return test;
}

void put_row(Case& batch, int64_t row, const Case& alone) {
  for (const Operand& operand : batch.family->operands) {
    const Axes axes = batch.axes_of(operand);
    if (axes != Axes::kRows && axes != Axes::kElements) continue;
    const std::vector<double>& values = alone[operand.name];
    std::ranges::copy(values, batch[operand.name].begin() + row * std::ssize(values));
  }
}

Outputs as_written_by(int32_t pass, Outputs fused) {
  std::erase_if(fused, [&](const auto& output) {
    return pass == (is_gradient(output.first) ? LOSSRT_PASS_FORWARD : LOSSRT_PASS_BACKWARD);
  });
  return fused;
}

}  // namespace

Outputs outputs_of_row(const Outputs& outputs, int64_t row, int64_t rows) {
  Outputs one;
  for (const auto& [name, values] : outputs) {
    if (is_counter(name) || name == "zeroed_padding") continue;
    const int64_t width = std::ssize(values) / rows;
    one[name].assign(values.begin() + row * width, values.begin() + (row + 1) * width);
  }
  return one;
}

void check_batch_invariance(Runner& runner, const Case& options,
                            std::span<const int64_t> row_counts, Random random) {
  const Case alone = draw_batch(options, 1, random, Values::kOrdinary);
  const Outputs expected = outputs_of_row(runner.check(alone), 0, 1);

  for (const int64_t rows : row_counts) {
    Case batch = draw_batch(options, rows, random, Values::kNonFinite);
    const int64_t places[] = {0, random.between(0, rows - 1), rows - 1};
    for (const int64_t place : places) put_row(batch, place, alone);
    for (const int32_t pass : {LOSSRT_PASS_FUSED, LOSSRT_PASS_BACKWARD, LOSSRT_PASS_FORWARD}) {
      batch = in_pass(std::move(batch), pass);
      draw_placement(batch, random);
      batch.preference.sku.clear();
      const auto skus = candidates_for(runner.device(), batch);
      batch.preference.sku = random.chance(0.5) ? skus.at(0) : random.pick(skus);
      const Plan plan = plan_for(runner.device(), batch);
      const Outputs outputs = runner.run(batch, plan);
      in_context_of(batch, plan, [&] {
        if (guarantee_of(plan).batch_invariant != 1) fail("it does not promise batch invariance");
        for (const int64_t place : places) {
          require_identical(as_written_by(pass, expected), outputs_of_row(outputs, place, rows));
        }
      });
    }
  }
}

}  // namespace lossrt::tools
