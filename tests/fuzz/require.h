// An assertion that stops the fuzzer, which then saves the input.
#pragma once

#include <cstdio>
#include <cstdlib>

namespace lossrt::fuzz {

inline void require(bool holds, const char* promise, const char* detail = "") {
  if (holds) return;
  static_cast<void>(std::fprintf(stderr, "Broken promise: %s. %s\n", promise, detail));
  std::abort();
}

}  // namespace lossrt::fuzz
