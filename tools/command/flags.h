// Declares a subcommand's flags, each for the losses of one scope.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "problem/losses.h"
#include "problem/words.h"

namespace lossrt::tools {

// Values go through words.h, since CLI11 reads "010" as octal and clamps what overflows.
class Flags {
 public:
  explicit Flags(CLI::App* command) : command_(command) {}

  // Declares into the same subcommand, for these losses only.
  [[nodiscard]] Flags of(const Scope& scope) const {
    Flags narrowed = *this;
    narrowed.scope_ = scope;
    return narrowed;
  }

  void refuse_those_of_other_losses(int32_t loss) const {
    for (const auto& [option, scope] : *declared_) {
      if (option->count() > 0) scope.require(loss, option->get_name());
    }
  }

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
      if (given.empty()) throw std::invalid_argument(std::string(name) + " is empty");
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
    return declare(command_->add_flag(name, value, help));
  }

 private:
  CLI::Option* add(const char* name, const std::string& type, const char* help,
                   const std::function<void(const std::string&)>& store) const {
    const auto convert = [store](const CLI::results_t& values) {
      store(values.front());
      return true;
    };
    return declare(command_->add_option(name, CLI::callback_t(convert), help)->type_name(type));
  }
  CLI::Option* declare(CLI::Option* option) const {
    declared_->emplace_back(option, scope_);
    return option->group(scope_.title);
  }

  using Declared = std::vector<std::pair<const CLI::Option*, Scope>>;

  CLI::App* command_;
  Scope scope_ = kAnyLoss;
  std::shared_ptr<Declared> declared_ = std::make_shared<Declared>();
};

}  // namespace lossrt::tools
