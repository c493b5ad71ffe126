// Feeds the .npy reader any bytes, and holds what it accepts to its shape and to a round trip.
#include <lossrt.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>

#include "npy/conversion.h"
#include "npy/npy.h"
#include "require.h"

namespace lossrt::fuzz {
namespace {

using tools::Array;

std::optional<Array> parse(std::span<const std::byte> file) {
  try {
    return tools::parse_npy(file);
  } catch (const std::runtime_error& error) {
    const std::string_view message = error.what();
    const auto is_printable = [](char c) { return c >= ' ' && c <= '~'; };
    require(!message.empty() && std::ranges::all_of(message, is_printable),
            "a refusal is one line of plain text", error.what());
    return {};
  }
}

void require_consistent(const Array& array, std::span<const std::byte> file) {
  auto bytes = static_cast<int64_t>(array.element_bytes);
  for (const int64_t extent : array.shape) {
    require(extent >= 0, "no extent is negative");
    bytes *= extent;
  }
  require(std::ssize(array.data) == bytes, "the data fills the shape");
  require(
      array.data.size() < file.size() && std::ranges::is_permutation(array.data, file.last(bytes)),
      "the data is the file's end, reordered");
  require(!parse(file.first(file.size() - 1)), "a truncated file is refused");
}

void require_round_trip(const Array& array) {
  std::string file = tools::npy_header(array);
  file.append(reinterpret_cast<const char*>(array.data.data()), array.data.size());
  const std::optional<Array> again = parse(std::as_bytes(std::span(file)));
  require(again && again->kind == array.kind && again->element_bytes == array.element_bytes &&
              again->shape == array.shape && again->data == array.data,
          "what is written reads back the same");
}

void require_convertible(const Array& array) {
  for (const int32_t dtype :
       {LOSSRT_DTYPE_F16, LOSSRT_DTYPE_BF16, LOSSRT_DTYPE_F32, LOSSRT_DTYPE_F64}) {
    const Array converted =
        tools::from_elements(tools::to_elements(array, dtype), dtype, array.shape);
    require(converted.size() == array.size(), "conversion keeps every element");
  }
  if (array.kind == Array::Kind::kFloat) return;
  const tools::Indices indices = tools::to_indices(array, -100);
  const size_t width =
      indices.target_kind == LOSSRT_TARGET_INDEX_I64 ? sizeof(int64_t) : array.element_bytes;
  require(indices.data.size() == array.size() * width, "conversion keeps every index");
}

}  // namespace
}  // namespace lossrt::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lossrt::fuzz;
  const auto file = std::as_bytes(std::span(data, size));
  if (const auto array = parse(file)) {
    require_consistent(*array, file);
    require_round_trip(*array);
    require_convertible(*array);
  }
  return 0;
}
