// Formatting of messages, and the log.
#include "error.h"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace lossrt {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

bool logging() {
  const char* value = std::getenv("LOSSRT_LOG");
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

void log_line(const std::string& line) {
  // One call, so that the lines of concurrent threads do not interleave.
  static_cast<void>(std::fputs(("lossrt: " + line + "\n").c_str(), stderr));
}

}  // namespace lossrt
