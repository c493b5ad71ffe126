// Converts f16, bf16, f32 and f64. The 16-bit types never pass through f32, which would round
// twice.
#include "device/elements.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace lossrt::tools {
namespace {

template <int kFractionBits>
struct Format16 {
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = 0x8000 - kOne;
  static constexpr int kMinExponent = 2 - (1 << (14 - kFractionBits));

  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
  }

  static double widen(uint16_t bits) {
    const double sign = (bits & 0x8000) != 0 ? -1 : 1;
    const int magnitude = bits & 0x7fff;
    if (magnitude > kInfinity) return std::numeric_limits<double>::quiet_NaN();
    if (magnitude == kInfinity) return sign * std::numeric_limits<double>::infinity();
    const int binade = std::max(magnitude / kOne - 1, 0);
    return sign * (magnitude - binade * kOne) * power_of_two(binade + kMinExponent - kFractionBits);
  }

  static uint16_t narrow(double value) {
    if (std::isnan(value)) return kInfinity + kOne / 2;
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const double magnitude = std::min(std::abs(value), power_of_two(2 - kMinExponent));
    const int exponent =
        std::max(static_cast<int>(std::bit_cast<uint64_t>(magnitude) >> 52) - 1023, kMinExponent);
    // A significand that rounds up to 2 carries into the exponent, and at the top into infinity.
    const auto significand = std::lrint(magnitude * power_of_two(kFractionBits - exponent));
    return sign | ((exponent - kMinExponent) * kOne + static_cast<int>(significand));
  }
};
using F16 = Format16<10>;
using Bf16 = Format16<7>;

template <typename T>
T load(const std::byte* source) {
  T value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

void store(auto value, std::byte* destination) { std::memcpy(destination, &value, sizeof value); }

template <typename Integer>
Integer saturated(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (!(value < static_cast<double>(Limits::max()))) return Limits::max();
  return value <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<Integer>(value);
}

}  // namespace

const Format& format_of(int32_t dtype) {
  static constexpr std::array<Format, 4> kFormats{{
      {8, 0x1p-11, 0x1p-24, 65504},
      {8, 0x1p-8, 0x1p-133, 0x1.fep127},
      {4, 0x1p-24, 0x1p-149, std::numeric_limits<float>::max()},
      {2, 0x1p-53, 0x1p-1074, std::numeric_limits<double>::max()},
  }};
  return kFormats.at(dtype - LOSSRT_DTYPE_F16);
}

size_t element_bytes(int32_t type) {
  switch (type) {
    case LOSSRT_ELEMENT_F64:
    case LOSSRT_ELEMENT_I64: return 8;
    case LOSSRT_ELEMENT_F32:
    case LOSSRT_ELEMENT_I32: return 4;
    default: return is_float(type) ? 2 : 1;
  }
}

int32_t real_dtype(int32_t dtype) {
  return dtype == LOSSRT_DTYPE_F64 ? LOSSRT_DTYPE_F64 : LOSSRT_DTYPE_F32;
}

int32_t stored_dtype(int32_t dtype, int64_t value_type) {
  return value_type == LOSSRT_VALUE_TYPE_INPUT ? dtype : real_dtype(dtype);
}

double load_element(int32_t type, const std::byte* source) {
  switch (type) {
    case LOSSRT_DTYPE_F16: return F16::widen(load<uint16_t>(source));
    case LOSSRT_DTYPE_BF16: return Bf16::widen(load<uint16_t>(source));
    case LOSSRT_DTYPE_F32: return load<float>(source);
    case LOSSRT_DTYPE_F64: return load<double>(source);
    case LOSSRT_ELEMENT_I64: return static_cast<double>(load<int64_t>(source));
    case LOSSRT_ELEMENT_I32: return load<int32_t>(source);
    default: return load<uint8_t>(source);
  }
}

void store_element(int32_t type, double value, std::byte* destination) {
  switch (type) {
    case LOSSRT_DTYPE_F16: store(F16::narrow(value), destination); break;
    case LOSSRT_DTYPE_BF16: store(Bf16::narrow(value), destination); break;
    case LOSSRT_DTYPE_F32: store(static_cast<float>(value), destination); break;
    case LOSSRT_DTYPE_F64: store(value, destination); break;
    case LOSSRT_ELEMENT_I64: store(saturated<int64_t>(value), destination); break;
    case LOSSRT_ELEMENT_I32: store(saturated<int32_t>(value), destination); break;
    default: store(saturated<uint8_t>(value), destination);
  }
}

double round_to(int32_t type, double value) {
  std::array<std::byte, sizeof(double)> element{};
  store_element(type, value, element.data());
  return load_element(type, element.data());
}

std::vector<std::byte> encode(int32_t type, std::span<const double> values) {
  const size_t width = element_bytes(type);
  std::vector<std::byte> bytes(values.size() * width);
  for (size_t i = 0; i < values.size(); ++i) store_element(type, values[i], &bytes[i * width]);
  return bytes;
}

std::vector<double> decode(int32_t type, std::span<const std::byte> bytes) {
  const size_t width = element_bytes(type);
  std::vector<double> values(bytes.size() / width);
  for (size_t i = 0; i < values.size(); ++i) values[i] = load_element(type, &bytes[i * width]);
  return values;
}

}  // namespace lossrt::tools
