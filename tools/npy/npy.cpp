// Parses and writes .npy headers, and brings the data into C order.
#include "npy/npy.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <system_error>

namespace lossrt::tools {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kMaxAxes = 64;
constexpr size_t kMaxHeaderBytes = 1 << 16;

[[noreturn]] void refuse(const std::string& cause) { throw std::runtime_error(cause); }

struct Header {
  std::string_view descr;
  bool fortran_order;
  Shape shape;
};

// The header is a Python dict literal with exactly three keys.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    expect("{");
    sequence("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr" && !descr) {
        if (accept("[")) refuse("it holds records; save one field as a plain array");
        descr = string();
      } else if (key == "fortran_order" && !fortran_order) {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape" && !shape) {
        shape.emplace();
        expect("(");
        sequence(")", [&] { shape->push_back(extent()); });
      } else {
        refuse("its header has an unknown or repeated key");
      }
    });
    skip_space();
    if (!rest_.empty()) refuse("its header is malformed: text follows the closing brace");
    if (!descr || !fortran_order || !shape) {
      refuse("its header lacks one of descr, fortran_order and shape");
    }
    if (shape->size() > kMaxAxes) refuse(fmt::format("its shape has over {} axes", kMaxAxes));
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
    if (!accept(token)) refuse(fmt::format("its header is malformed: expected {}", token));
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
    if (error == std::errc::result_out_of_range) refuse("its shape is too large");
    if (error != std::errc{} || value < 0) refuse("its shape is not a list of sizes");
    rest_.remove_prefix(stop - rest_.data());
    accept("L");  // Python 2's long integers
    return value;
  }

  std::string_view rest_;
};

std::string_view take(std::string_view& file, size_t bytes) {
  if (file.size() < bytes) refuse("it is truncated inside its header");
  const std::string_view taken = file.substr(0, bytes);
  file.remove_prefix(bytes);
  return taken;
}

Header take_header(std::string_view& file) {
  if (file.empty()) refuse("it is empty");
  if (file.starts_with("PK\3\4")) refuse("it is a zip archive (.npz or .pt), not a .npy file");
  if (!kMagic.starts_with(file.substr(0, kMagic.size()))) refuse("it is not a .npy file");
  take(file, kMagic.size());
  const std::string_view version = take(file, 2);
  const int major = static_cast<uint8_t>(version[0]);
  const int minor = static_cast<uint8_t>(version[1]);
  if (major < 1 || major > 3 || minor != 0) {
    refuse(fmt::format("its format version is {}.{}; 1.0 to 3.0 are known", major, minor));
  }
  uint32_t length = 0;
  const std::string_view length_bytes = take(file, major == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  if (length > kMaxHeaderBytes) refuse(fmt::format("its header of {} bytes is too large", length));
  return HeaderParser(take(file, length)).parse();
}

void set_type(Array& array, std::string_view descr) {
  std::string_view type = descr;
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  if (type == "b1") type = "u1";
  for (const std::string_view known :
       {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}) {
    if (type != known) continue;
    array.kind = static_cast<Array::Kind>(known[0]);
    array.element_bytes = known[1] - '0';
    return;
  }
  std::string shown(descr.substr(0, 16));
  std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  refuse(fmt::format("its dtype '{}' is not float16, float32, float64, an integer or bool{}", shown,
                     type == "V2" ? "; save bfloat16 as float32 and pass --dtype bf16" : ""));
}

// An empty array's other extents must multiply safely too, since callers take their products.
uint64_t data_bytes(const Array& array) {
  int64_t bytes = static_cast<int64_t>(array.element_bytes);
  for (const int64_t extent : array.shape) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      refuse(fmt::format("its shape {} is too large", shape_text(array.shape)));
    }
  }
  return std::ranges::count(array.shape, 0) > 0 ? 0 : bytes;
}

void copy_from_fortran_order(std::span<const std::byte> source, Array& array) {
  const Shape& shape = array.shape;
  Shape strides(shape.size(), static_cast<int64_t>(array.element_bytes));
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  Shape index(shape.size());
  int64_t offset = 0;
  for (size_t at = 0; at < array.data.size(); at += array.element_bytes) {
    std::memcpy(&array.data[at], &source[offset], array.element_bytes);
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

[[noreturn]] void refuse_with_errno() { refuse(std::generic_category().message(errno)); }

// Mapped, so that a file of any size is judged by its header before its data is read.
Array map_and_parse(const std::string& path) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) refuse_with_errno();
  const std::shared_ptr<int> closer(&descriptor, [](const int* opened) { close(*opened); });
  struct stat status{};
  if (fstat(descriptor, &status) != 0) refuse_with_errno();
  if (!S_ISREG(status.st_mode)) refuse("it is not a regular file");
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return parse_npy({});
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (bytes == MAP_FAILED) refuse_with_errno();
  const std::shared_ptr<void> unmapper(bytes, [size](void* mapped) { munmap(mapped, size); });
  return parse_npy({static_cast<const std::byte*>(bytes), size});
}

}  // namespace

Array parse_npy(std::span<const std::byte> file) {
  std::string_view rest(reinterpret_cast<const char*>(file.data()), file.size());
  const Header header = take_header(rest);
  Array array;
  array.shape = header.shape;
  set_type(array, header.descr);

  const uint64_t bytes = data_bytes(array);
  if (bytes != rest.size()) {
    refuse(fmt::format("it is {}: shape {} takes {} bytes of data, and it has {}",
                       bytes > rest.size() ? "truncated" : "too long", shape_text(array.shape),
                       bytes, rest.size()));
  }
  const auto memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  if (bytes > memory / 2) {
    refuse(fmt::format("it is too large: {} bytes, over half of this machine's memory", bytes));
  }

  array.data.resize(bytes);
  if (header.fortran_order) {
    copy_from_fortran_order(file.last(bytes), array);
  } else {
    std::ranges::copy(file.last(bytes), array.data.begin());
  }
  if (header.descr.starts_with('>')) {
    for (size_t at = 0; at < bytes; at += array.element_bytes) {
      std::ranges::reverse(std::span(array.data).subspan(at, array.element_bytes));
    }
  }
  return array;
}

Array read_npy(const std::string& path) {
  try {
    return map_and_parse(path);
  } catch (const std::bad_alloc&) {
    refuse(path + ": it is too large for the free memory");
  } catch (const std::runtime_error& error) {
    refuse(path + ": " + error.what());
  }
}

std::string npy_header(const Array& array) {
  std::string dict =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': {}, }}",
                  static_cast<char>(array.kind), array.element_bytes, shape_text(array.shape));
  // The format aligns the data to 64 bytes; 10 precede the dict and a newline ends it.
  dict.append(63 - (10 + dict.size()) % 64, ' ').push_back('\n');
  return std::string(kMagic) + '\1' + '\0' + static_cast<char>(dict.size() & 0xff) +
         static_cast<char>(dict.size() >> 8) + dict;
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += fmt::format("{}{}", text.empty() ? "" : ", ", extent);
  return fmt::format("({}{})", text, shape.size() == 1 ? "," : "");
}

}  // namespace lossrt::tools
