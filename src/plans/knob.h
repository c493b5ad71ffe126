// TEMPORARY tuning knobs.
#pragma once
#include <cstdlib>
inline long knob(const char* name, long fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::atol(value) : fallback;
}
