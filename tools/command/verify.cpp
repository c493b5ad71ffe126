// `lossrt verify`: tests the precision guarantee on this device.
#include "check/verify.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <stdexcept>

#include "command/commands.h"
#include "command/describe.h"

namespace lossrt::tools {
namespace {

constexpr size_t kFailuresShown = 10;

size_t print_report(std::string_view promise, const check::Report& report) {
  const std::span failures(report.failures);
  fmt::print("{}: {} cases, {} failed\n", promise, report.cases, failures.size());
  for (const std::string& failure : failures.first(std::min(failures.size(), kFailuresShown))) {
    fmt::print("  {}\n", failure);
  }
  return failures.size();
}

}  // namespace

void verify_command(const VerifyRequest& request) {
  const Device device(request.device);
  print_device(device);
  const check::Verification verification = check::verify(device, request.seed);
  print_field("checked", fmt::format("{} SKUs, seed {}", verification.skus, request.seed));
  fmt::print("\n{}\n", verification.bounds.errors.table());
  size_t failures = print_report("error bounds", verification.bounds);
  failures += print_report("determinism", verification.determinism);
  failures += print_report("batch invariance", verification.batch_invariance);
  if (failures > 0) throw std::runtime_error(fmt::format("{} cases broke a promise", failures));
}

}  // namespace lossrt::tools
