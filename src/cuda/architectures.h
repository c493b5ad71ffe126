// Which of a build's machine code a GPU runs.
#pragma once

#include <algorithm>
#include <span>

namespace lossrt::cuda {

// The architecture of the cubin that it runs, or 0 if it has none.
constexpr int cubin_for(int architecture, std::span<const int> built) {
  constexpr int kOrin = 87;  // a Tegra, for which NVIDIA promises no other architecture's cubins
  int best = 0;
  for (const int cubin : built) {
    const bool is_compatible =
        cubin / 10 == architecture / 10 && cubin < architecture && architecture != kOrin;
    if (cubin == architecture || is_compatible) best = std::max(best, cubin);
  }
  return best;
}

// The oldest architecture that can translate the build's PTX: see cmake/Fatbin.cmake.
constexpr int oldest_for_ptx(std::span<const int> built) {
  return std::ranges::min(built) < 90 ? 80 : 90;
}

}  // namespace lossrt::cuda
