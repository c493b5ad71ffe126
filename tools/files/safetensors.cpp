// Finds one tensor in a safetensors file, trusting nothing that its header says.
#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "files/files.h"
#include "text.h"

namespace lossrt::tools {
namespace {

using Json = nlohmann::json;
using Kind = Array::Kind;

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr size_t kNamesShown = 8;

constexpr struct {
  std::string_view name;
  Kind kind;
  size_t bytes;
} kTypes[] = {{"F16", Kind::kFloat, 2},    {"BF16", Kind::kBfloat, 2},  {"F32", Kind::kFloat, 4},
              {"F64", Kind::kFloat, 8},    {"I8", Kind::kSigned, 1},    {"I16", Kind::kSigned, 2},
              {"I32", Kind::kSigned, 4},   {"I64", Kind::kSigned, 8},   {"U8", Kind::kUnsigned, 1},
              {"U16", Kind::kUnsigned, 2}, {"U32", Kind::kUnsigned, 4}, {"U64", Kind::kUnsigned, 8},
              {"BOOL", Kind::kUnsigned, 1}};

// Leaves the data in `file`.
Json take_header(std::span<const std::byte>& file) {
  uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof length);
  file = file.subspan(sizeof length);
  if (length > kMaxHeaderBytes) fail("its header of {} bytes is too large", length);
  if (length > file.size()) fail("it is truncated inside its header");
  const std::string_view text(reinterpret_cast<const char*>(file.data()), length);
  file = file.subspan(length);
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) fail("its header is malformed: it is not a JSON object");
  header.erase("__metadata__");
  return header;
}

Extents sizes_in(const Json& tensor, const char* key) {
  const auto is_size = [](const Json& size) {
    return size.is_number_unsigned() && size.get<uint64_t>() <= INT64_MAX;
  };
  if (!tensor.contains(key) || !tensor[key].is_array() ||
      !std::all_of(tensor[key].begin(), tensor[key].end(), is_size)) {
    fail("its header is malformed: a tensor's {} is not a list of sizes", key);
  }
  return tensor[key].get<Extents>();
}

// The tensors must fill the data exactly, so that a damaged file shows whichever one is read.
void require_filled(const Json& header, int64_t data_bytes) {
  std::vector<Extents> ranges;
  for (const Json& tensor : header) ranges.push_back(sizes_in(tensor, "data_offsets"));
  std::ranges::sort(ranges);
  int64_t end = 0;
  for (const Extents& range : ranges) {
    if (range.size() != 2 || range[0] != end || range[1] < end) {
      fail("its header is malformed: the data_offsets do not follow each other");
    }
    end = range[1];
  }
  if (end == data_bytes) return;
  fail("it is {}: its tensors take {} bytes of data, and it has {}",
       end > data_bytes ? "truncated" : "too long", end, data_bytes);
}

const Json& find_tensor(const Json& header, const std::string& name) {
  if (header.contains(name)) return header[name];
  if (name.empty() && header.size() == 1) return header.front();
  std::string names;
  for (size_t count = 0; const auto& tensor : header.items()) {
    if (++count > kNamesShown) break;
    names += (count > 1 ? ", " : ": ") + printable(tensor.key());
  }
  fail("{}; it holds {} tensors{}{}",
       name.empty() ? "name one, as FILE:NAME" : "it has no tensor of that name", header.size(),
       names, header.size() > kNamesShown ? ", ..." : "");
}

}  // namespace

bool starts_like_safetensors(std::span<const std::byte> file) {
  return file.size() > sizeof(uint64_t) && file[sizeof(uint64_t)] == std::byte{'{'};
}

Array parse_safetensors(std::span<const std::byte> file, const std::string& name) {
  const Json header = take_header(file);
  require_filled(header, std::ssize(file));
  const Json& tensor = find_tensor(header, name);
  const bool has_dtype = tensor.contains("dtype") && tensor["dtype"].is_string();
  const std::string dtype = has_dtype ? tensor["dtype"].get<std::string>() : "";
  for (const auto& type : kTypes) {
    if (type.name != dtype) continue;
    Array array{type.kind, type.bytes, sizes_in(tensor, "shape"), {}};
    const Extents range = sizes_in(tensor, "data_offsets");
    array.take_data(file.subspan(range[0], range[1] - range[0]));
    return array;
  }
  fail("its dtype '{}' is not F16, BF16, F32, F64, an integer or BOOL", printable(dtype));
}

}  // namespace lossrt::tools
