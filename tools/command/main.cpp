// The command line of `lossrt`.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <new>

#include "command/commands.h"
#include "text.h"

namespace lossrt::tools {
namespace {

constexpr int kFailed = 1;
constexpr int kBadCommandLine = 2;

// Values go through words.h, since CLI11 reads "010" as octal and clamps what overflows.
class Flags {
 public:
  explicit Flags(CLI::App* command) : command_(command) {}

  CLI::Option* word(const char* name, auto& value, Words words, const char* help) const {
    return add(name, choices(words), help,
               [=, &value](const std::string& text) { value = parse_word(words, text, name); });
  }
  CLI::Option* integer(const char* name, auto& value, int64_t least, const char* help) const {
    return add(name, "N", help,
               [=, &value](const std::string& text) { value = parse_integer(text, name, least); });
  }
  CLI::Option* text(const char* name, std::string& value, const char* type,
                    const char* help) const {
    return add(name, type, help, [&value](const std::string& given) { value = given; });
  }
  CLI::Option* list(const char* name, std::vector<std::string>& values, const char* help) const {
    return command_->add_option(name, values, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("NAME,...");
  }
  CLI::Option* flag(const char* name, bool& value, const char* help) const {
    return command_->add_flag(name, value, help);
  }

  // Every family's operands. Which of them the loss has is settled later.
  void files(Settings& settings) const {
    for (const Family& family : families()) {
      for (const Operand& operand : family.operands) add_row(family, operand, "FILE", settings);
    }
  }

  // Likewise for options.
  void options(Settings& settings, bool has_files) const {
    for (const Family& family : families()) {
      for (const Option& option : family.options) {
        if (has_files && option.follows_from_files) continue;
        const tables::Field& field = field_of(option, family);
        std::string type = field.kind == tables::Kind::kDouble ? "X" : "N";
        if (field.kind == tables::Kind::kEnum) type = choices(field.words);
        add_row(family, option, field.kind == tables::Kind::kFlag ? "" : type, settings);
      }
    }
  }

 private:
  CLI::Option* add(const std::string& name, const std::string& type, const std::string& help,
                   const std::function<void(const std::string&)>& store) const {
    const auto convert = [name, store](const CLI::results_t& values) {
      if (values.front().empty()) reject("{} is empty", name);
      store(values.front());
      return true;
    };
    return command_->add_option(name, CLI::callback_t(convert), help)->type_name(type);
  }

  // A switch has no type. The help lists a flag once, under all the losses that have it.
  void add_row(const Family& family, const auto& row, const std::string& type,
               Settings& settings) const {
    const std::string& name = row.flag;
    std::string losses = row.only.empty() ? family.title : "";
    for (const int32_t loss : row.only)
      losses.append(losses.empty() ? "" : ", ").append(word_for(kLosses, loss));
    if (CLI::Option* earlier = command_->get_option_no_throw(name)) {
      earlier->group(earlier->get_group() + ", " + losses);
      if (earlier->get_description().find(row.help) != std::string::npos) return;
      earlier->description(
          formatted("{}. For {}: {}", earlier->get_description(), losses, row.help));
      return;
    }
    const auto store = [&](const std::string& text) { settings[name] = text; };
    const auto turn = [store](int64_t count) { store(count > 0 ? "1" : "0"); };
    (type.empty() ? command_->add_flag_function(name, turn, row.help)
                  : add(name, type, row.help, store))
        ->group("For " + losses);
  }

  CLI::App* command_;
};

void add_device(const Flags& flags, Request& request) {
  flags.text("--device", request.device, "auto|host|host:N|cuda|cuda:N",
             "Default: a GPU if there is one. host:N has N threads, and host:0 every core");
}

void add_preference(const Flags& flags, Request& request) {
  Preference& preference = request.preference;
  add_device(flags, request);
  flags.integer("--max-workspace", preference.max_workspace_bytes, 0, "Cap the workspace's bytes");
  flags.flag("--batch-invariant", preference.batch_invariant,
             "A row's bits do not depend on its batch");
  flags.text("--tuning-file", preference.tuning_file, "FILE", "Follow this file of `lossrt tune`");
  flags.flag("--allow-compile", preference.allow_compile, "Specialise the kernel with NVRTC");
}

// A problem given by its extents, with no files.
void add_problem(const Flags& flags, Request& request) {
  flags.word("loss", request.loss, kLosses, "The loss")->required();
  flags.integer("--rows", request.rows, 0, "The input is [rows, classes, inner]")->required();
  flags.integer("--classes,--columns", request.classes, 0, "The second extent")->required();
  flags.integer("--inner", request.inner, 0, "Such as height * width; default: 1");
  flags.flag("--channels-last", request.channels_last, "[rows, inner, classes] in memory");
  flags.word("--dtype", request.dtype, tables::kDtypeWords, "Default: f32");
  flags.word("--pass", request.pass, tables::kPassWords, "Default: fused");
  flags.text("--sku", request.preference.sku, "NAME", "Pin a kernel");
  add_preference(flags, request);
  flags.options(request.options, /*has_files=*/false);
}

// One problem, or else a list of them.
void add_tune(CLI::App* command, Request& request) {
  const Flags flags(command);
  add_problem(flags, request);
  CLI::Option* list = flags.text("--workloads", request.workloads, "FILE", "Tune this CSV list");
  CLI::Option* output = flags.text("--output", request.output, "FILE", "The tuning file to write");
  list->needs(output);
  output->needs(list);
  for (const char* name : {"loss", "--rows", "--classes"}) {
    command->get_option(name)->required(false)->excludes(list);
  }
  command->parse_complete_callback([command, list] {
    for (const char* name : {"loss", "--rows", "--classes"}) {
      if (list->empty() && command->count(name) == 0) reject("{} is required", name);
    }
  });
}

void add_run(CLI::App* command, Request& request) {
  static constexpr Word kIntegers[] = {{"numbers", 0}, {"bf16", 1}};
  const Flags flags(command);
  flags.word("loss", request.loss, kLosses, "The loss")->required();
  flags.word("--dtype", request.dtype, tables::kDtypeWords,
             "Convert to this; default: the input's");
  flags.word("--integers", request.integers_are_bf16, kIntegers,
             "What integers in the place of floats are: numbers, or the bits of bf16");
  flags.integer("--class-axis", request.class_axis, INT64_MIN, "Of the logits; -1 is the last");
  flags.flag("--time-major", request.time_major, "CTC's input is [frames, samples, classes]");
  flags.word("--pass", request.pass, kRunPasses, "Default: fused for a gradient, else forward");
  flags.list("--sku", request.skus, "Pin each plan's kernel");
  add_preference(flags, request);
  flags.files(request.files);
  flags.options(request.options, /*has_files=*/true);
  command->get_option("--input")->required();
  command->footer("A FILE to read is a .npy file or FILE:NAME of safetensors, and may be a pipe.");
}

void add_bench(const Flags& flags, Request& request) {
  CLI::Option* workloads =
      flags.text("--workloads", request.workloads, "FILE", "A CSV list of workloads");
  flags.flag("--host-time", request.host_time, "Time the calls on the CPU instead")
      ->excludes(workloads);
  flags.flag("--json", request.json, "Print JSON instead of a table");
  flags.list("--only", request.only, "Only these workloads")->needs(workloads);
  flags.word("--pass", request.pass, kBenchPasses, "Default: both")->needs(workloads);
  flags.flag("--quick", request.quick, "Fewer replays, for sweeps");
  flags.flag("--in-step", request.in_step, "Time each call after large products, as in training")
      ->needs(workloads);
  CLI::Option* sku = flags.text("--sku", request.preference.sku, "NAME", "Pin a kernel");
  sku->needs(workloads);
  CLI::Option* all =
      flags.flag("--all-skus", request.all_skus, "Time every candidate of the chosen variant");
  all->excludes(sku)->needs(workloads);
  flags.text("--sku-filter", request.sku_filter, "TEXT", "Of those, the ones that hold TEXT")
      ->needs(all);
  flags.integer("--top", request.top, 1, "Report the chosen SKU and the N fastest")->needs(all);
  add_preference(flags, request);
}

void add_verify(const Flags& flags, Request& request) {
  add_device(flags, request);
  flags.integer("--seed", request.seed, 0, "Draws other inputs; default: 1");
}

void parse_and_run(int argc, char** argv) {
  CLI::App app("Loss functions for CUDA GPUs and the host.", "lossrt");
  app.require_subcommand(0, 1);
  Request request;
  const auto add = [&](const char* name, void (*command)(const Request&), const char* help) {
    return app.add_subcommand(name, help)->callback([&request, command] { command(request); });
  };
  add("info", info_command, "Show the version and the devices");
  add_problem(Flags(add("plan", plan_command, "Show the plan for a problem")), request);
  add_run(add("run", run_command, "Compute a loss from files"), request);
  add_tune(add("tune", tune_command, "Name the fastest SKU for a problem, or keep a list's"),
           request);
  add_bench(Flags(add("bench", bench_command, "Time workloads against their floor")), request);
  add_verify(Flags(add("verify", verify_command, "Test every SKU against its guarantee")), request);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request_for_help) {
    app.exit(request_for_help);
    return;
  } catch (const CLI::ParseError& error) {
    reject("{}", error.what());
  }
  if (app.get_subcommands().empty()) reject("name a subcommand; `lossrt --help` lists them");
}

int exit_with(int exit_code, const char* cause) {
  print_to_stderr(cause);
  return exit_code;
}

int exit_code_of(int argc, char** argv) {
  try {
    parse_and_run(argc, argv);
  } catch (const std::invalid_argument& error) {
    return exit_with(kBadCommandLine, error.what());
  } catch (const std::bad_alloc&) {
    return exit_with(kFailed, "out of memory");
  } catch (const std::exception& error) {
    return exit_with(kFailed, error.what());
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    return exit_with(kFailed, "standard output could not be written");
  }
  return 0;
}

}  // namespace
}  // namespace lossrt::tools

int main(int argc, char** argv) { return lossrt::tools::exit_code_of(argc, argv); }
