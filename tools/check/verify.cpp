// Tests a device against the precision guarantee: the work of `lossrt verify`.
#include "check/verify.h"

#include <algorithm>
#include <set>
#include <thread>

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
  std::vector<CrossEntropyCase> cases;
  const auto add = [&](int64_t classes, int32_t layout) {
    for (const int32_t dtype : kDtypes) {
      for (const std::string_view variant : kVariants) {
        CrossEntropyCase& test = cases.emplace_back();
        test.shape.columns = classes;
        test.options.dtype = dtype;
        test.options.layout = layout;
        apply_variant(test, variant);
      }
    }
  };
  for (const int64_t classes : {10, 1000, 50257}) add(classes, LOSSRT_LAYOUT_CLASSES_LAST);
  add(19, LOSSRT_LAYOUT_CLASSES_MIDDLE);
  return run_jobs(device, cases.size(), 0, [&](Runner& runner, size_t index) {
    const int64_t row_counts[] = {1, 3, std::max<int64_t>(100'000 / cases[index].shape.columns, 7)};
    check_batch_invariance(runner, cases[index], row_counts, Random(seed, index));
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
