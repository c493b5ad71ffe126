// The command line of `lossrt`.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>
#include <new>

#include "command/commands.h"
#include "problem/words.h"

namespace lossrt::tools {
namespace {

constexpr int kFailed = 1;
constexpr int kBadCommandLine = 2;
constexpr const char* kCrossEntropyGroup = "Cross entropy";
constexpr const char* kSmoothL1Group = "Smooth L1";

// Declares a subcommand's flags. Values go through words.h, since CLI11 reads "010" as octal and
// clamps what overflows.
class Flags {
 public:
  explicit Flags(CLI::App* command, const char* group = "Options")
      : command_(command), group_(group) {}

  [[nodiscard]] Flags in_group(const char* group) const { return Flags(command_, group); }

  CLI::Option* word(const char* name, auto& value, Words words, const char* help) const {
    return add(name, choices(words), help,
               [=, &value](const std::string& text) { value = parse_word(words, text, name); });
  }
  CLI::Option* integer(const char* name, auto& value, int64_t least, const char* help) const {
    return add(name, "N", help,
               [=, &value](const std::string& text) { value = parse_integer(text, name, least); });
  }
  CLI::Option* real(const char* name, auto& value, const char* help) const {
    return add(name, "X", help,
               [=, &value](const std::string& text) { value = parse_real(text, name); });
  }
  CLI::Option* text(const char* name, std::string& value, const char* type,
                    const char* help) const {
    return add(name, type, help, [=, &value](const std::string& given) {
      if (given.empty()) throw std::invalid_argument(fmt::format("{} is empty", name));
      value = given;
    });
  }
  CLI::Option* file(const char* name, std::string& path, const char* help) const {
    return text(name, path, "FILE", help);
  }
  CLI::Option* list(const char* name, std::vector<std::string>& values, const char* help) const {
    return command_->add_option(name, values, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("NAME,...");
  }
  CLI::Option* flag(const char* name, bool& value, const char* help) const {
    return command_->add_flag(name, value, help)->group(group_);
  }

 private:
  CLI::Option* add(const char* name, const std::string& type, const char* help,
                   const std::function<void(const std::string&)>& store) const {
    const auto convert = [store](const CLI::results_t& values) {
      store(values.front());
      return true;
    };
    return command_->add_option(name, CLI::callback_t(convert), help)
        ->type_name(type)
        ->group(group_);
  }

  CLI::App* command_;
  const char* group_;
};

void add_device(const Flags& flags, std::string& device) {
  flags.text("--device", device, "auto|host|cuda|cuda:N", "Default: a GPU if there is one");
}

void add_preference(const Flags& flags, Preference& preference) {
  flags.integer("--max-workspace", preference.max_workspace_bytes, 0, "Cap the workspace's bytes");
  flags.flag("--batch-invariant", preference.batch_invariant,
             "A row's bits do not depend on its batch");
  flags.flag("--allow-compile", preference.allow_compile, "Specialise the kernel with NVRTC");
}

void add_loss(const Flags& flags, Problem& problem) {
  flags.word("loss", problem.loss, kLosses, "The loss")->required();
  flags.word("--reduction", problem.reduction, kReductions, "Default: mean");
  flags.real("--normalizer", problem.normalizer, "Divide the mean by this");
  flags.word("--empty-mean", problem.empty_mean, kEmptyMeans, "A mean of nothing; default: nan");

  const Flags cross_entropy = flags.in_group(kCrossEntropyGroup);
  cross_entropy.integer("--ignore-index", problem.ignore_index, INT64_MIN, "Default: -100");
  cross_entropy.word("--invalid-target", problem.invalid_target, kInvalidTargets,
                     "What an out-of-range target does; default: report");
  cross_entropy.real("--label-smoothing", problem.label_smoothing, "From 0 to 1");
  cross_entropy.real("--z-loss", problem.z_loss, "Add X * lse^2 to each row's loss");
  cross_entropy.real("--softcap", problem.softcap, "Logits become X * tanh(logits / X)");
  cross_entropy.real("--logit-scale", problem.logit_scale, "Multiply the logits by X first");
  flags.in_group(kSmoothL1Group).real("--beta", problem.beta, "Default: 1; 0 gives L1");
}

void refuse_flags_of_other_losses(const CLI::App& command, int32_t loss) {
  for (const CLI::Option* option : command.get_options()) {
    const std::string& group = option->get_group();
    const bool foreign = (group == kCrossEntropyGroup && loss != LOSSRT_LOSS_CROSS_ENTROPY) ||
                         (group == kSmoothL1Group && loss != LOSSRT_LOSS_SMOOTH_L1);
    if (foreign && option->count() > 0) {
      throw std::invalid_argument(
          fmt::format("{} does not apply to {}", option->get_name(), word_for(kLosses, loss)));
    }
  }
}

void add_plan(CLI::App* command, PlanRequest& request, void (*action)(const PlanRequest&)) {
  const Flags flags(command);
  Problem& problem = request.problem;
  add_loss(flags, problem);
  flags.integer("--rows", problem.rows, 0, "The input is [rows, classes, inner]")->required();
  flags.integer("--classes,--columns", problem.classes, 0, "The second extent")->required();
  flags.integer("--inner", problem.inner, 0, "Such as height * width; default: 1");
  flags.word("--dtype", problem.dtype, kDtypes, "Default: f32");
  flags.word("--pass", request.pass, kPlanPasses, "Default: fused");
  add_device(flags, request.device);
  flags.text("--sku", request.preference.sku, "NAME", "Pin a kernel");
  add_preference(flags, request.preference);

  const Flags cross_entropy = flags.in_group(kCrossEntropyGroup);
  cross_entropy.word("--targets", problem.target_kind, kTargetKinds, "Default: i64");
  cross_entropy.flag("--channels-last", problem.channels_last, "[rows, inner, classes] in memory");
  cross_entropy.flag("--class-weights", problem.has_class_weights, "Runs pass class weights");
  cross_entropy.flag("--entropy", problem.has_entropy, "Runs ask for the entropy");
  cross_entropy.flag("--argmax", problem.has_argmax, "Runs ask for the argmax");
  command->callback([command, &request, action] {
    refuse_flags_of_other_losses(*command, request.problem.loss);
    action(request);
  });
}

void add_run(CLI::App* command, RunRequest& request) {
  const Flags flags(command);
  flags.file("--input", request.input, "Logits, with classes on axis 1, or predictions")
      ->required();
  flags.file("--target", request.target, "Integer class indices, or floats shaped like the input")
      ->required();
  add_loss(flags, request.problem);
  flags.word("--dtype", request.dtype, kDtypes, "Convert to this; default: the input's");
  flags.word("--pass", request.pass, kRunPasses, "Default: fused for a gradient, else forward");
  flags.file("--upstream", request.upstream, "The gradient of the loss; default: 1");
  flags.file("--save-loss", request.save_loss, "Write the loss");
  flags.file("--save-grad", request.save_grad, "Write the gradient; bf16 widens to float32");
  add_device(flags, request.device);
  flags.list("--sku", request.skus, "Pin each plan's kernel");
  add_preference(flags, request.preference);

  const Flags cross_entropy = flags.in_group(kCrossEntropyGroup);
  cross_entropy.file("--class-weight", request.class_weight, "A weight for each class");
  cross_entropy.file("--row-weight", request.row_weight, "A weight for each row; 0 masks it");
  cross_entropy.file("--upstream-lse", request.upstream_lse, "The gradient of each row's lse");
  cross_entropy.file("--upstream-entropy", request.upstream_entropy, "And of its entropy");
  cross_entropy.file("--save-lse", request.save_lse, "Write each row's log-sum-exp");
  cross_entropy.file("--save-entropy", request.save_entropy, "Write each row's entropy");
  cross_entropy.file("--save-argmax", request.save_argmax, "Write each row's likeliest class");
  command->callback([command, &request] {
    refuse_flags_of_other_losses(*command, request.problem.loss);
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
  add_plan(app.add_subcommand("plan", "Show the plan for a problem"), plan, plan_command);
  add_run(app.add_subcommand("run", "Compute a loss from .npy files"), run);
  add_plan(app.add_subcommand("tune", "Name the fastest SKU for a problem"), plan, tune_command);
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
