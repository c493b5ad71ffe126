// The one exception type inside the library. The ABI layer turns it into a status and a message.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

#include "lossrt.h"

namespace lossrt {

class Error : public std::runtime_error {
 public:
  Error(lossrt_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}

  lossrt_status status() const { return status_; }

 private:
  lossrt_status status_;
};

// Out of line, so that fmt's implementation is compiled once and checks stay small.
std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Arguments>
std::string text(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

template <class... Arguments>
[[noreturn, gnu::cold]] void fail(lossrt_status status,
                                  fmt::format_string<const Arguments&...> pattern,
                                  const Arguments&... arguments) {
  throw Error(status, text(pattern, arguments...));
}

// Whether LOSSRT_LOG asks for a log, and one line of it.
bool logging();
void log_line(const std::string& line);

}  // namespace lossrt
