// Parses and writes .npy headers.
#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "files/files.h"
#include "text.h"

namespace lossrt::tools {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 1 << 16;

struct Header {
  std::string_view descr;
  bool fortran_order;
  Extents shape;
};

// The header is a Python dict literal with exactly three keys.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Extents> shape;
    expect("{");
    sequence("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !descr) {
        if (accept("[")) fail("it holds records; save one field as a plain array");
        descr = string();
      } else if (key == "fortran_order" && !fortran_order) {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape" && !shape) {
        shape.emplace();
        expect("(");
        sequence(")", [&] { shape->push_back(extent()); });
      } else {
        fail("its header has an unknown or repeated key");
      }
    });
    skip_space();
    if (!rest_.empty()) fail("its header is malformed: text follows the closing brace");
    if (!descr || !fortran_order || !shape) {
      fail("its header lacks one of descr, fortran_order and shape");
    }
    return {*descr, *fortran_order, *shape};
  }

 private:
  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("its header is malformed: expected {}", token);
  }

  void sequence(std::string_view close, const auto& item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  int64_t extent() {
    skip_space();
    int64_t value = 0;
    const auto [stop, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error == std::errc::result_out_of_range) fail("its shape is too large");
    if (error != std::errc{} || value < 0) fail("its shape is not a list of sizes");
    rest_.remove_prefix(stop - rest_.data());
    accept("L");  // Python 2's long integers
    return value;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& file, size_t bytes) {
  if (file.size() < bytes) fail("it is truncated inside its header");
  const std::string_view taken = file.substr(0, bytes);
  file.remove_prefix(bytes);
  return taken;
}

Header take_header(std::string_view& file) {
  take(file, kMagic.size());
  const std::string_view version = take(file, 2);
  const int major = static_cast<uint8_t>(version[0]);
  const int minor = static_cast<uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    fail("its format version is {}.{}; 1.0 to 3.0 are known", major, minor);
  }
  uint32_t length = 0;
  const std::string_view length_bytes = take(file, major == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxHeaderBytes) fail("its header of {} bytes is too large", length);
  return HeaderParser(take(file, length)).parse();
}

void set_type(Array& array, std::string_view descr) {
  std::string_view type = descr;
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  if (type == "b1") type = "u1";
  // ml_dtypes saves bfloat16 as two raw bytes.
  for (const std::string_view known :
       {"V2", "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}) {
    if (type != known) continue;
    array.kind = static_cast<Array::Kind>(known[0]);
    array.element_bytes = known[1] - '0';
    return;
  }
  fail("its dtype '{}' is not float16, bfloat16, float32, float64, an integer or bool",
       printable(descr));
}

}  // namespace

bool starts_like_npy(std::span<const std::byte> file) {
  const size_t known = std::min(file.size(), kMagic.size());
  return kMagic.starts_with(std::string_view(reinterpret_cast<const char*>(file.data()), known));
}

Array parse_npy(std::span<const std::byte> file) {
  std::string_view rest(reinterpret_cast<const char*>(file.data()), file.size());
  const Header header = take_header(rest);
  Array array;
  array.shape = header.shape;
  set_type(array, header.descr);
  array.take_data(file.last(rest.size()), header.fortran_order);
  if (header.descr.starts_with('>')) {
    for (size_t at = 0; at < array.data.size(); at += array.element_bytes) {
      std::ranges::reverse(std::span(array.data).subspan(at, array.element_bytes));
    }
  }
  return array;
}

std::string npy_header(const Array& array) {
  std::string dict =
      formatted("{{'descr': '<{}{}', 'fortran_order': False, 'shape': {}, }}",
                static_cast<char>(array.kind), array.element_bytes, shape_text(array.shape));
  // The format aligns the data to 64 bytes; 10 precede the dict and a newline ends it.
  dict.append(63 - (10 + dict.size()) % 64, ' ').push_back('\n');
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(dict.size() & 0xff) +
         static_cast<char>(dict.size() >> 8) + dict;
}

}  // namespace lossrt::tools
