// The command line of `lossrt`.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <new>

#include "command/commands.h"
#include "command/flags.h"

namespace lossrt::tools {
namespace {

constexpr int kFailed = 1;
constexpr int kBadCommandLine = 2;

void add_device(const Flags& flags, std::string& device) {
  flags.text("--device", device, "auto|host|cuda|cuda:N", "Default: a GPU if there is one");
}

void add_preference(const Flags& flags, Preference& preference) {
  flags.integer("--max-workspace", preference.max_workspace_bytes, 0, "Cap the workspace's bytes");
  flags.flag("--batch-invariant", preference.batch_invariant,
             "A row's bits do not depend on its batch");
  flags.flag("--allow-compile", preference.allow_compile, "Specialise the kernel with NVRTC");
}

void add_loss(const Flags& flags, Problem& problem, Words losses) {
  flags.word("loss", problem.loss, losses, "The loss")->required();
  flags.word("--reduction", problem.reduction, kReductions, "Default: mean");
  flags.real("--normalizer", problem.normalizer, "Divide the mean by this");
  flags.word("--empty-mean", problem.empty_mean, kEmptyMeans, "A mean of nothing; default: nan");

  const Flags cross_entropy = flags.of(kCrossEntropies);
  cross_entropy.integer("--ignore-index", problem.ignore_index, INT64_MIN, "Default: -100");
  cross_entropy.word("--invalid-target", problem.invalid_target, kInvalidTargets,
                     "What an out-of-range target does; default: report");
  cross_entropy.real("--label-smoothing", problem.label_smoothing, "From 0 to 1");
  cross_entropy.real("--z-loss", problem.z_loss, "Add X * lse^2 to each row's loss");
  cross_entropy.real("--softcap", problem.softcap, "Logits become X * tanh(logits / X)");
  cross_entropy.real("--logit-scale", problem.logit_scale, "Multiply the logits by X first");

  flags.of(kDivergences).real("--temperature", problem.temperature, "Divide all logits by X");
  flags.of(kWithBeta).real("--beta", problem.beta, "Default: 1 and 0.5");
  flags.of(kHuber).real("--delta", problem.delta, "Default: 1");
  flags.of(kFocal).real("--alpha", problem.alpha, "Default: 0.25; -1 for none");
  flags.of(kFocal).real("--gamma", problem.gamma, "Default: 2");
}

// A problem given by its extents, with no files.
void add_problem(const Flags& flags, PlanRequest& request, Words losses) {
  Problem& problem = request.problem;
  add_loss(flags, problem, losses);
  flags.integer("--rows", problem.rows, 0, "The input is [rows, classes, inner]")->required();
  flags.integer("--classes,--columns", problem.classes, 0, "The second extent")->required();
  flags.integer("--inner", problem.inner, 0, "Such as height * width; default: 1");
  flags.word("--dtype", problem.dtype, kDtypes, "Default: f32");
  flags.word("--pass", request.pass, kPlanPasses, "Default: fused");
  add_device(flags, request.device);
  flags.text("--sku", request.preference.sku, "NAME", "Pin a kernel");
  add_preference(flags, request.preference);

  const Flags cross_entropy = flags.of(kCrossEntropies);
  cross_entropy.word("--targets", problem.target_kind, kTargetKinds, "Default: i64");
  cross_entropy.flag("--class-weights", problem.has_class_weights, "Runs pass class weights");
  cross_entropy.flag("--entropy", problem.has_entropy, "Runs ask for the entropy");
  cross_entropy.flag("--argmax", problem.has_argmax, "Runs ask for the argmax");
  flags.of(kCrossEntropy)
      .flag("--channels-last", problem.channels_last, "[rows, inner, classes] in memory");
  flags.of(kDivergences).flag("--row-mask", problem.has_row_mask, "Runs pass a row mask");
  flags.of(kPointwise)
      .flag("--weights", problem.has_weights, "Runs pass a weight for each element");
  flags.of(kBce).flag("--pos-weights", problem.has_pos_weights, "Runs pass pos_weights");
  flags.of(kRegression)
      .flag("--targets-gradient", problem.has_targets_gradient,
            "Runs ask for the targets' gradient too");
}

void add_plan(CLI::App* command, PlanRequest& request) {
  const Flags flags(command);
  Problem& problem = request.problem;
  add_problem(flags, request, kPlannedLosses);

  const Flags sharded = flags.of(kCrossEntropies);
  sharded.integer("--shards", problem.shards, 1,
                  "Ranks that share the classes; --classes is the largest shard's");
  sharded.integer("--total-classes", problem.total_classes, 1, "The classes of all shards");

  const Flags linear = flags.of(kLinear);
  linear.integer("--features", problem.features, 1, "Of each hidden state; required");
  linear.flag("--bias", problem.has_bias, "Runs pass a bias");
  linear.word("--logits-type", problem.logits_type, kValueTypes, "Default: input");
  for (const auto& [name, kind] : {std::pair{"--hidden-gradient", &problem.hidden_gradient},
                                   std::pair{"--weight-gradient", &problem.weight_gradient},
                                   std::pair{"--bias-gradient", &problem.bias_gradient}}) {
    linear.word(name, *kind, kGradientKinds, "Default: input, if the pass makes gradients");
  }
  command->callback([flags, &request] {
    flags.refuse_those_of_other_losses(request.problem.loss);
    plan_command(request);
  });
}

void add_tune(CLI::App* command, PlanRequest& request) {
  const Flags flags(command);
  add_problem(flags, request, kLosses);
  command->callback([flags, &request] {
    flags.refuse_those_of_other_losses(request.problem.loss);
    tune_command(request);
  });
}

void add_run(CLI::App* command, RunRequest& request) {
  const Flags flags(command);
  flags
      .file("--input", request.input,
            "Logits or predictions: a .npy file, a pipe, or FILE:NAME of safetensors")
      ->required();
  flags
      .file("--target", request.target,
            "Integer class indices, or shaped like the input, such as a teacher's logits")
      ->required();
  add_loss(flags, request.problem, kLosses);
  flags.word("--dtype", request.dtype, kDtypes, "Convert to this; default: the input's");
  static constexpr Word kIntegers[] = {{"numbers", 0}, {"bf16", 1}};
  flags.word("--integers", request.integers_are_bf16, kIntegers,
             "What integers in the place of floats are: numbers, or the bits of bf16");
  flags.of(kRowLosses)
      .integer("--class-axis", request.class_axis, INT64_MIN, "The input's; -1 is the last");
  flags.word("--pass", request.pass, kRunPasses, "Default: fused for a gradient, else forward");
  flags.file("--upstream", request.upstream, "The gradient of the loss; default: 1");
  flags.file("--save-loss", request.save_loss, "Write the loss");
  flags.file("--save-grad", request.save_grad, "Write the gradient; bf16 widens to float32");
  add_device(flags, request.device);
  flags.list("--sku", request.skus, "Pin each plan's kernel");
  add_preference(flags, request.preference);

  const Flags cross_entropy = flags.of(kCrossEntropies);
  cross_entropy.file("--class-weight", request.class_weight, "A weight for each class");
  cross_entropy.file("--upstream-lse", request.upstream_lse, "The gradient of each row's lse");
  cross_entropy.file("--upstream-entropy", request.upstream_entropy, "And of its entropy");
  cross_entropy.file("--save-lse", request.save_lse, "Write each row's log-sum-exp");
  cross_entropy.file("--save-entropy", request.save_entropy, "Write each row's entropy");
  cross_entropy.file("--save-argmax", request.save_argmax, "Write each row's likeliest class");
  flags.of(kRowLosses)
      .file("--row-weight", request.row_weight, "A weight for each row; 0 masks it");
  flags.of(kDivergences)
      .file("--row-mask", request.row_mask, "0 drops a row, from a mean's divisor too");
  flags.of(kPointwise)
      .file("--weight", request.weight, "A weight for each element, or along the last axis");
  flags.of(kBce).file("--pos-weight", request.pos_weight, "One value, or along the last axis");
  flags.of(kRegression)
      .file("--save-target-grad", request.save_target_grad, "Write the target's gradient");
  command->callback([flags, &request] {
    flags.refuse_those_of_other_losses(request.problem.loss);
    run_command(request);
  });
}

void add_bench(CLI::App* command, BenchRequest& request) {
  const Flags flags(command);
  CLI::Option* workloads = flags.file("--workloads", request.workloads, "A CSV list of workloads");
  flags.flag("--host-time", request.host_time, "Time the calls on the CPU instead")
      ->excludes(workloads);
  flags.flag("--json", request.json, "Print JSON instead of a table");
  flags.list("--only", request.only, "Only these workloads")->needs(workloads);
  flags.word("--pass", request.pass, kBenchPasses, "Default: both")->needs(workloads);
  flags.flag("--quick", request.quick, "Fewer replays, for sweeps");
  add_device(flags, request.device);
  CLI::Option* sku = flags.text("--sku", request.preference.sku, "NAME", "Pin a kernel");
  sku->needs(workloads);
  CLI::Option* all =
      flags.flag("--all-skus", request.all_skus, "Time every candidate of the chosen variant");
  all->excludes(sku)->needs(workloads);
  flags.text("--sku-filter", request.sku_filter, "TEXT", "Of those, the ones that hold TEXT")
      ->needs(all);
  flags.integer("--top", request.top, 1, "Report the chosen SKU and the N fastest")->needs(all);
  add_preference(flags, request.preference);
  command->callback([&request] {
    if (request.workloads.empty() && !request.host_time) {
      throw std::invalid_argument("bench needs --workloads or --host-time");
    }
    bench_command(request);
  });
}

void add_verify(CLI::App* command, VerifyRequest& request) {
  const Flags flags(command);
  add_device(flags, request.device);
  flags.integer("--seed", request.seed, 0, "Draws other inputs; default: 1");
  command->callback([&request] { verify_command(request); });
}

void parse_and_run(int argc, char** argv) {
  CLI::App app("Loss functions for CUDA GPUs and the host.", "lossrt");
  app.require_subcommand(0, 1);
  PlanRequest plan;
  RunRequest run;
  BenchRequest bench;
  VerifyRequest verify;
  app.add_subcommand("info", "Show the version and the devices")->callback(info_command);
  add_plan(app.add_subcommand("plan", "Show the plan for a problem"), plan);
  add_run(app.add_subcommand("run", "Compute a loss from files"), run);
  add_tune(app.add_subcommand("tune", "Name the fastest SKU for a problem"), plan);
  add_bench(app.add_subcommand("bench", "Time workloads against the memory floor"), bench);
  add_verify(app.add_subcommand("verify", "Test every SKU against its guarantee"), verify);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request_for_help) {
    app.exit(request_for_help);
    return;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }
  if (app.get_subcommands().empty()) {
    throw std::invalid_argument("name a subcommand; `lossrt --help` lists them");
  }
}

int fail(int exit_code, const char* cause) {
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fprintf(stderr, "lossrt: %s\n", cause));
  return exit_code;
}

int exit_code_of(int argc, char** argv) {
  try {
    parse_and_run(argc, argv);
  } catch (const std::invalid_argument& error) {
    return fail(kBadCommandLine, error.what());
  } catch (const std::bad_alloc&) {
    return fail(kFailed, "out of memory");
  } catch (const std::exception& error) {
    return fail(kFailed, error.what());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return fail(kFailed, "standard output could not be written");
  }
  return 0;
}

}  // namespace
}  // namespace lossrt::tools

int main(int argc, char** argv) { return lossrt::tools::exit_code_of(argc, argv); }
