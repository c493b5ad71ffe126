// Reads the fuzzer's bytes as choices, biased towards the values at which checks turn.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>

namespace lossrt::fuzz {

// Past their end the bytes are 0, which always chooses what is plain and valid.
class Choices {
 public:
  explicit Choices(std::span<const uint8_t> bytes) : rest_(bytes) {}

  uint8_t byte() {
    if (rest_.empty()) return 0;
    const uint8_t first = rest_.front();
    rest_ = rest_.subspan(1);
    return first;
  }

  int32_t below(size_t end) { return static_cast<int32_t>(byte() % end); }
  // 0 half of the time, and each further one half as often.
  int32_t few() { return std::countr_one(byte()); }
  bool rarely() { return below(16) == 15; }

  uint64_t bits() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 8) value |= uint64_t{byte()} << shift;
    return value;
  }

  int64_t integer() {
    const uint8_t form = byte();
    if (form < 128) return form % 16 == 15 ? -1 : form % 16;
    if (form >= 240) return static_cast<int64_t>(bits());
    const uint64_t round = uint64_t{1U + 2U * (form % 4U)} << below(form < 208 ? 32 : 64);
    return static_cast<int64_t>(round + below(3) - 1);
  }

  // The values of lossrt_loss lie a little above multiples of 100.
  int32_t enumerator() {
    const uint8_t form = byte();
    if (form < 192) return form % 5;
    return form < 240 ? 100 * (1 + form % 2) + form / 2 % 8 : static_cast<int32_t>(integer());
  }

  double real() {
    using Limits = std::numeric_limits<double>;
    constexpr std::array kEdges{0.0,
                                0.5,
                                1.0,
                                2.0,
                                -1.0,
                                -0.0,
                                0.001,
                                0.999,
                                16.0,
                                1e-18,
                                1e18,
                                1e-30,
                                1e30,
                                Limits::denorm_min(),
                                Limits::max(),
                                Limits::infinity(),
                                Limits::quiet_NaN()};
    return rarely() ? std::bit_cast<double>(bits()) : kEdges.at(below(kEdges.size()));
  }

 private:
  std::span<const uint8_t> rest_;
};

}  // namespace lossrt::fuzz
