// Seeded random numbers that are the same with every standard library.
#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace lossrt::tools {

class Random {
 public:
  // Each stream of a seed is a sequence of its own.
  explicit Random(uint64_t seed, uint64_t stream = 0)
      : engine_(seed * 0x9e3779b97f4a7c15 + stream) {}

  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
  }
  bool chance(double probability) { return uniform() < probability; }
  double sign() { return chance(0.5) ? -1 : 1; }
  // Bell-shaped, with variance 1 and no outliers.
  double bell() { return uniform(-1, 1) + uniform(-1, 1) + uniform(-1, 1); }

  // Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  // From 1 to `high`, with every order of magnitude as likely as any other.
  int64_t magnitude(int64_t high) {
    return static_cast<int64_t>(std::pow(static_cast<double>(high + 1), uniform(0, 0.999999)));
  }

  auto pick(const auto& choices) { return std::data(choices)[between(0, std::ssize(choices) - 1)]; }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return std::data(choices)[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace lossrt::tools
