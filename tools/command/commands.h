// The subcommands and what each is asked. They print to stdout and throw what they refuse.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "problem/problem.h"

namespace lossrt::tools {

struct PlanRequest {
  std::string device = "auto";
  Problem problem;
  Preference preference;
  int32_t pass = LOSSRT_PASS_FUSED;
};

// An empty path means that the file was not asked for.
struct RunRequest {
  std::string device = "auto";
  Problem problem;  // its shape and types come from the files
  Preference preference;
  std::vector<std::string> skus;  // one for each plan
  std::optional<int32_t> dtype;
  std::optional<int32_t> pass;
  std::optional<int64_t> class_axis;
  std::optional<int32_t> integers_are_bf16;

  std::string input, target, upstream, upstream_lse, upstream_entropy;
  std::string class_weight, row_weight, row_mask, weight, pos_weight;
  std::string save_loss, save_grad, save_target_grad, save_lse, save_entropy, save_argmax;
};

struct BenchRequest {
  std::string device = "auto";
  std::string workloads;
  std::vector<std::string> only;
  std::optional<int32_t> pass;
  Preference preference;
  std::string sku_filter;
  int64_t top = INT64_MAX;
  bool all_skus = false;
  bool quick = false;
  bool json = false;
  bool host_time = false;
};

struct VerifyRequest {
  std::string device = "auto";
  int64_t seed = 1;
};

void info_command();
void plan_command(const PlanRequest& request);
void tune_command(const PlanRequest& request);
void run_command(const RunRequest& request);
void bench_command(const BenchRequest& request);
void verify_command(const VerifyRequest& request);

}  // namespace lossrt::tools
