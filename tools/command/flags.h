// Declares a subcommand's flags, by hand or from the families' tables.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "model/options.h"
#include "model/words.h"
#include "text.h"

namespace lossrt::tools {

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
    const std::string losses =
        row.only == LOSSRT_LOSS_NONE ? family.title : word_for(kLosses, row.only);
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

}  // namespace lossrt::tools
