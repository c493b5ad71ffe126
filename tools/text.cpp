// Compiles fmt's implementation, so that the programs need no libfmt to run.
#define FMT_HEADER_ONLY
#include "text.h"

#include <fmt/format.h>

namespace lossrt::tools {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void print_to_stderr(const std::string& message) {
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fprintf(stderr, "lossrt: %s\n", message.c_str()));
}

}  // namespace lossrt::tools
