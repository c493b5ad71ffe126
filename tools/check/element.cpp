// Reads, writes and rounds elements of the four dtypes.
#include "check/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace lossrt::check {
namespace {

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// A 16-bit binary format with this many bits after the point.
template <int kFraction>
struct Narrow {
  static constexpr int kLeastExponent = 2 - (1 << (14 - kFraction));
  static constexpr int kOne = 1 << kFraction;
  static constexpr int kInfinity = 0x8000 - kOne;

  static double decode(uint16_t bits) {
    const int magnitude = bits & 0x7fff;
    const int binade = std::max((magnitude >> kFraction) - 1, 0);
    double value = (magnitude - binade * kOne) * power_of_two(binade + kLeastExponent - kFraction);
    if (magnitude == kInfinity) value = std::numeric_limits<double>::infinity();
    if (magnitude > kInfinity) value = std::numeric_limits<double>::quiet_NaN();
    return bits == magnitude ? value : -value;
  }

  static uint16_t encode(double value) {
    if (std::isnan(value)) return 0x7fff;
    const double size = std::min(std::abs(value), 0x1p200);
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<uint64_t>(size) >> 52) - 1023, kLeastExponent);
    // A significand that rounds up to 2 carries into the exponent, as it should.
    const int64_t magnitude = int64_t{exponent - kLeastExponent} * kOne +
                              std::llrint(size * power_of_two(kFraction - exponent));
    return static_cast<uint16_t>((std::signbit(value) ? 0x8000 : 0) +
                                 std::min<int64_t>(magnitude, kInfinity));
  }
};

using Half = Narrow<10>;
using Brain = Narrow<7>;

template <typename T>
T read(const void* elements, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(elements) + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void write(void* elements, int64_t index, T value) {
  std::memcpy(static_cast<std::byte*>(elements) + index * sizeof(T), &value, sizeof(T));
}

}  // namespace

const Format& format_of(int32_t dtype) {
  static constexpr std::array<Format, 4> kFormats{{
      {"f16", 2, 0x1p-11, 0x1p-24, 65504},
      {"bf16", 2, 0x1p-8, 0x1p-133, 0x1.fep127},
      {"f32", 4, 0x1p-24, 0x1p-149, std::numeric_limits<float>::max()},
      {"f64", 8, 0x1p-53, 0x1p-1074, std::numeric_limits<double>::max()},
  }};
  return kFormats.at(dtype - LOSSRT_DTYPE_F16);
}

int32_t real_of(int32_t dtype) { return dtype == LOSSRT_DTYPE_F64 ? dtype : LOSSRT_DTYPE_F32; }

int32_t loss_dtype_of(int32_t dtype, int32_t loss_type) {
  return loss_type == LOSSRT_LOSS_TYPE_INPUT ? dtype : real_of(dtype);
}

double load(int32_t dtype, const void* elements, int64_t index) {
  switch (dtype) {
    case LOSSRT_DTYPE_F16: return Half::decode(read<uint16_t>(elements, index));
    case LOSSRT_DTYPE_BF16: return Brain::decode(read<uint16_t>(elements, index));
    case LOSSRT_DTYPE_F32: return read<float>(elements, index);
    default: return read<double>(elements, index);
  }
}

void store(int32_t dtype, void* elements, int64_t index, double value) {
  switch (dtype) {
    case LOSSRT_DTYPE_F16: return write(elements, index, Half::encode(value));
    case LOSSRT_DTYPE_BF16: return write(elements, index, Brain::encode(value));
    case LOSSRT_DTYPE_F32: return write(elements, index, static_cast<float>(value));
    default: return write(elements, index, value);
  }
}

double round_to(int32_t dtype, double value) {
  double element = 0;
  store(dtype, &element, 0, value);
  return load(dtype, &element);
}

}  // namespace lossrt::check
