// `lossrt verify`: tests the precision guarantee on this device.
#include <algorithm>
#include <thread>

#include "check/promises.h"
#include "command/commands.h"
#include "device/elements.h"

namespace lossrt::tools {
namespace {

constexpr size_t kFailuresShown = 10;

Report sweep(const Device& device, const std::vector<Sku>& skus, const Effort& effort,
             uint64_t seed, Promise promise) {
  const std::vector<SweepPoint> points = plan_sweep(skus, effort, seed);
  return run_jobs(device, points.size(), 0, [&](Runner& runner, size_t index) {
    check_point(runner, points[index], Random(seed, index), promise);
  });
}

void add_invariant_cases(int32_t loss, std::vector<Case>& cases) {
  for (const int32_t dtype : kDtypes) {
    for (const int64_t classes : {10, 19, 1000, 50257}) {
      for (const std::string_view variant : family_of(loss).variants) {
        Case& test = cases.emplace_back(loss);
        test.shape.columns = classes;
        test.descriptor.set("dtype", dtype);
        if (classes == 19) test.descriptor.set_if_present("layout", LOSSRT_LAYOUT_CLASSES_MIDDLE);
        test.family->apply_variant(test, variant, nullptr);
      }
    }
  }
}

Report batch_invariance(const Device& device, uint64_t seed) {
  std::vector<Case> cases;
  for (const Family& family : families()) {
    if (!family.promises_batch_invariance) continue;
    for (const int32_t loss : family.losses()) add_invariant_cases(loss, cases);
  }
  return run_jobs(device, cases.size(), 0, [&](Runner& runner, size_t index) {
    const Case& test = cases[index];
    const int64_t row_counts[] = {1, 3, std::max<int64_t>(100'000 / test.shape.columns, 7)};
    check_batch_invariance(runner, test, row_counts, Random(seed, index));
  });
}

size_t print_report(std::string_view promise, const Report& report) {
  const std::span failures(report.failures);
  print("{}: {} cases, {} failed\n", promise, report.cases, failures.size());
  for (const std::string& failure : failures.first(std::min(failures.size(), kFailuresShown))) {
    print("  {}\n", failure);
  }
  return failures.size();
}

}  // namespace

void verify_command(const Request& request) {
  const Device device(request.device);
  print_device(device);
  const std::vector<Sku> skus = skus_of(device);
  std::set<std::string_view> names;
  for (const Sku& sku : skus) names.insert(sku.name);
  print_field("checked", formatted("{} SKUs, seed {}", names.size(), request.seed));
  for (const Family& family : families()) {
    const std::string cause = why_unavailable(device, family);
    if (!cause.empty()) print_field("skipped", formatted("{}: {}", family.title, cause));
  }

  // The oracle runs on the host's cores, and a machine with few gets fewer sizes for each SKU.
  const int64_t cores = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  const uint64_t seed = request.seed;
  const Report bounds = sweep(device, skus, {3000 * cores, 0, cores << 17}, seed, Promise::kBounds);
  print("\n{}\n", bounds.errors.table());
  size_t failures = print_report("error bounds", bounds);
  failures += print_report("determinism",
                           sweep(device, skus, {1, 0, 1 << 17}, seed, Promise::kDeterminism));
  failures += print_report("batch invariance", batch_invariance(device, seed));
  if (failures > 0) fail("{} cases broke a promise", failures);
}

}  // namespace lossrt::tools
