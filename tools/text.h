// Formatted text, printed or thrown. Only text.cpp compiles fmt's implementation.
#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <stdexcept>
#include <string>

namespace lossrt::tools {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <typename... Values>
std::string formatted(fmt::format_string<Values...> pattern, const Values&... values) {
  return format_arguments(pattern, fmt::make_format_args(values...));
}

// A failed write shows in ferror(stdout).
template <typename... Values>
void print(fmt::format_string<Values...> pattern, const Values&... values) {
  static_cast<void>(std::fputs(formatted(pattern, values...).c_str(), stdout));
}

// One line, after the program's name.
void print_to_stderr(const std::string& message);

template <typename... Values>
[[noreturn]] void fail(fmt::format_string<Values...> pattern, const Values&... values) {
  throw std::runtime_error(formatted(pattern, values...));
}

// For a mistake in what was asked, such as a bad command line.
template <typename... Values>
[[noreturn]] void reject(fmt::format_string<Values...> pattern, const Values&... values) {
  throw std::invalid_argument(formatted(pattern, values...));
}

}  // namespace lossrt::tools
