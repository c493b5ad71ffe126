// Tests a device against the precision guarantee: the work of `lossrt verify`.
#include "check/verify.h"

#include <algorithm>
#include <set>
#include <thread>
#include <variant>

#include "check/format.h"
#include "check/invariance.h"
#include "check/sweep.h"

namespace lossrt::check {
namespace {

Report sweep(const tools::Device& device, const std::vector<Sku>& skus, const Effort& effort,
             uint64_t seed, Promise promise) {
  const std::vector<SweepPoint> points = plan_sweep(skus, effort, seed);
  return run_jobs(device, points.size(), 0, [&](Runner& runner, size_t index) {
    check_point(runner, points[index], Random(seed, index), promise);
  });
}

Report batch_invariance(const tools::Device& device, uint64_t seed) {
  std::vector<std::variant<CrossEntropyCase, DivergenceCase>> cases;
  for (const int32_t dtype : kDtypes) {
    for (const int64_t classes : {10, 19, 1000, 50257}) {
      for (const std::string_view variant : kVariants) {
        CrossEntropyCase test;
        test.shape.columns = classes;
        test.options.dtype = dtype;
        if (classes == 19) test.options.layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
        apply_variant(test, variant);
        cases.emplace_back(test);
      }
      for (const int32_t loss : kDivergences) {
        DivergenceCase test;
        test.shape.columns = classes;
        test.options.dtype = dtype;
        test.options.loss = loss;
        cases.emplace_back(test);
      }
    }
  }
  return run_jobs(device, cases.size(), 0, [&](Runner& runner, size_t index) {
    const auto check = [&](const auto& test) {
      const int64_t row_counts[] = {1, 3, std::max<int64_t>(100'000 / test.shape.columns, 7)};
      check_batch_invariance(runner, test, row_counts, Random(seed, index));
    };
    std::visit(check, cases[index]);
  });
}

}  // namespace

Verification verify(const tools::Device& device, uint64_t seed) {
  const int64_t cores = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  const std::vector<Sku> skus = skus_of(device);
  std::set<std::string_view> names;
  for (const Sku& sku : skus) names.insert(sku.name);
  return {.skus = names.size(),
          .bounds = sweep(device, skus, {3000 * cores, 0, cores << 17}, seed, Promise::kBounds),
          .determinism = sweep(device, skus, {1, 0, 1 << 17}, seed, Promise::kDeterminism),
          .batch_invariance = batch_invariance(device, seed)};
}

}  // namespace lossrt::check
