// Feeds the .npy parser damaged files, under the sanitizers.
#include <gtest/gtest.h>

#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "npy/npy.h"

namespace lossrt::tools {
namespace {

std::string file_of(const Array& array) {
  return npy_header(array) + std::string(array.data.size(), 'x');
}

// The copy has no spare byte after it, so the sanitizer sees any read past the end.
Array parse(const std::string& file) {
  const std::vector<char> exact(file.begin(), file.end());
  return parse_npy(std::as_bytes(std::span(exact)));
}

std::string valid_file() {
  return file_of({Array::Kind::kFloat, 4, {2, 3, 4}, std::vector<std::byte>(96)});
}

TEST(Npy, EveryTruncationIsRefused) {
  const std::string file = valid_file();
  EXPECT_EQ(parse(file).shape, (Shape{2, 3, 4}));
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(parse(file.substr(0, size)), std::runtime_error) << size;
  }
}

TEST(Npy, DamagedHeaderIsRefusedOrAgreesWithItsData) {
  constexpr std::string_view kPieces[] = {
      "0",  "1", "-", "(", ")",    ",",     "'",
      "\"", "{", "}", ">", "\xff", "True ", "9223372036854775807"};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int accepted = 0;
  for (int draw = 0; draw < 20000; ++draw) {
    std::string file = valid_file();
    if (draw % 2 == 0) file.replace(file.find("False"), 5, "True ");
    for (unsigned edits = 1 + random() % 3; edits > 0; --edits) {
      const std::string_view piece = kPieces[random() % std::size(kPieces)];
      file.replace(random() % 80, piece.size(), piece);
    }
    Array array;
    try {
      array = parse(file);
    } catch (const std::runtime_error&) {
      continue;
    }
    ++accepted;
    size_t bytes = array.element_bytes;
    for (const int64_t extent : array.shape) bytes *= extent;
    ASSERT_EQ(array.data.size(), bytes);
  }
  EXPECT_GT(accepted, 0);
}

}  // namespace
}  // namespace lossrt::tools
