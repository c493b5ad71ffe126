// Checks that a row's bits do not depend on the batch around it.
#include "check/invariance.h"

#include <algorithm>
#include <stdexcept>

#include "check/generator.h"
#include "check/judge.h"
#include "check/values.h"

namespace lossrt::check {
namespace {

template <typename T>
std::vector<T> row_of(const std::vector<T>& values, int64_t row, int64_t width = 1) {
  if (values.empty()) return {};
  return {values.begin() + row * width, values.begin() + (row + 1) * width};
}

template <typename T>
void put_row(std::vector<T>& values, int64_t row, const std::vector<T>& one) {
  std::ranges::copy(one, values.begin() + row * std::ssize(one));
}

template <typename AnyCase>
AnyCase draw_batch(AnyCase test, int64_t rows, Random& random, Values kind) {
  test.shape.rows = rows;
  test.options.reduction = LOSSRT_REDUCTION_NONE;
  test.options.pass = LOSSRT_PASS_FUSED;
  test.preference.batch_invariant = true;
  if constexpr (requires { test.indices; }) test.wanted.invalid_count = false;
  test.upstream.assign(rows, 0.7);
  fill_values(test, random, kind);
  return test;
}

// What a pass does not write is left out of the comparison.
Outputs as_written_by(int32_t pass, Outputs fused) {
  Outputs backward;
  if (pass != LOSSRT_PASS_FUSED) std::swap(backward.gradient, fused.gradient);
  return pass == LOSSRT_PASS_BACKWARD ? backward : fused;
}

}  // namespace

Outputs outputs_of_row(const Outputs& outputs, int64_t row, int64_t classes) {
  Outputs one;
  for (const auto field : {&Outputs::loss, &Outputs::row_losses, &Outputs::lse, &Outputs::entropy,
                           &Outputs::z_terms}) {
    one.*field = row_of(outputs.*field, row);
  }
  one.gradient = row_of(outputs.gradient, row, classes);
  one.argmax = row_of(outputs.argmax, row);
  return one;
}

template <typename AnyCase>
void check_batch_invariance(Runner& runner, const AnyCase& options,
                            std::span<const int64_t> row_counts, Random random) {
  const AnyCase alone = draw_batch(options, 1, random, Values::kOrdinary);
  const Outputs expected = runner.check(alone);

  for (const int64_t rows : row_counts) {
    AnyCase batch = draw_batch(options, rows, random, Values::kNonFinite);
    const int64_t places[] = {0, random.between(0, rows - 1), rows - 1};
    for (const int64_t place : places) {
      put_row(batch.input, place, alone.input);
      put_row(batch.targets, place, alone.targets);
      if constexpr (requires { batch.indices; }) put_row(batch.indices, place, alone.indices);
    }
    for (const int32_t pass : {LOSSRT_PASS_FUSED, LOSSRT_PASS_BACKWARD, LOSSRT_PASS_FORWARD}) {
      batch.options.pass = pass;
      if (pass == LOSSRT_PASS_FORWARD) batch.upstream.clear();
      draw_placement(batch, random);
      batch.preference.sku.clear();
      const auto skus = candidates_for(runner.device(), batch);
      batch.preference.sku = random.chance(0.5) ? skus.at(0) : random.pick(skus);
      const Outputs outputs = runner.run(batch);
      try {
        if (tools::guarantee_of(plan_for(runner.device(), batch)).batch_invariant != 1) {
          throw std::runtime_error("the plan does not promise batch invariance");
        }
        for (const int64_t place : places) {
          require_identical(as_written_by(pass, expected),
                            outputs_of_row(outputs, place, batch.shape.columns));
        }
      } catch (const std::runtime_error& error) {
        throw std::runtime_error(batch.preference.sku + ": " + error.what() + "; " +
                                 describe(batch));
      }
    }
  }
}

template void check_batch_invariance(Runner&, const CrossEntropyCase&, std::span<const int64_t>,
                                     Random);
template void check_batch_invariance(Runner&, const DivergenceCase&, std::span<const int64_t>,
                                     Random);

}  // namespace lossrt::check
