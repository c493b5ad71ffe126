// The subcommands and what each is asked. They print to stdout and throw what they refuse.
#pragma once

#include <optional>

#include "model/options.h"
#include "model/words.h"

namespace lossrt::tools {

// The command's own pass: a forward plan, then a backward plan.
inline constexpr int32_t kSplitPass = -1;
inline constexpr Word kRunPasses[] = {
    {"forward", LOSSRT_PASS_FORWARD}, {"split", kSplitPass}, {"fused", LOSSRT_PASS_FUSED}};
inline constexpr Word kBenchPasses[] = {{"forward", LOSSRT_PASS_FORWARD},
                                        {"train", LOSSRT_PASS_FUSED}};

// The flags of all subcommands. Each reads those that it declares.
struct Request {
  std::string device = "auto";
  Preference preference;
  std::optional<int32_t> pass;

  // plan, tune and run
  int32_t loss = LOSSRT_LOSS_NONE;
  std::optional<int32_t> dtype;
  Settings options;

  // plan and tune
  int64_t rows = 0, classes = 0, inner = 1;
  bool time_major = false;
  std::string output;  // of a tuning run
  bool channels_last = false;

  // run
  Settings files;
  std::vector<std::string> skus;  // one for each plan
  std::optional<int64_t> class_axis;
  std::optional<int32_t> integers_are_bf16;

  // bench
  std::string workloads, sku_filter;
  std::vector<std::string> only;
  int64_t top = INT64_MAX;
  bool all_skus = false, quick = false, json = false, host_time = false, in_step = false;

  // verify
  int64_t seed = 1;
};

void info_command(const Request& request);
void plan_command(const Request& request);
void tune_command(const Request& request);
void run_command(const Request& request);
void bench_command(const Request& request);
void verify_command(const Request& request);

// A label and its value, in two columns. The value may have several lines.
void print_field(std::string_view label, std::string_view value);
// Given by its extents.
Case problem_of(const Request& request);

void print_device(const Device& device);
void print_plan(const Plan& plan);

}  // namespace lossrt::tools
