// An entry is one file: its whole key, since names can collide, a line with the value's checksum,
// and the value.
#include "cuda/disk_cache.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "error.h"
#include "hash.h"

namespace lossrt::cuda {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kLargestEntry = uintmax_t{64} << 20;

// Empty if there is nowhere to keep a cache.
fs::path path_of(std::string_view key) {
  const std::string name = text("{:016x}.cubin", Hash().add(key).value());
  for (const auto& [variable, below] :
       {std::pair("LOSSRT_CACHE_DIR", ""), std::pair("XDG_CACHE_HOME", "lossrt"),
        std::pair("HOME", ".cache/lossrt")}) {
    // Entries are code, so a privileged process does not let its caller say where they are.
    const char* folder = secure_getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::path(folder) / below / name;
  }
  return {};
}

std::string header(std::string_view key, std::string_view value) {
  return text("{} {}\n{:016x}\n", key.size(), key, Hash().add(value).value());
}

}  // namespace

std::string read_cached(std::string_view key) {
  const fs::path path = path_of(key);
  const size_t header_bytes = header(key, {}).size();
  std::error_code error;
  const uintmax_t bytes = fs::file_size(path, error);
  if (error || bytes <= header_bytes || bytes > kLargestEntry) return {};
  std::string entry(bytes, '\0');
  std::ifstream(path, std::ios::binary).read(entry.data(), static_cast<std::streamsize>(bytes));
  std::string value = entry.substr(header_bytes);
  return entry.starts_with(header(key, value)) ? value : std::string();
}

void write_cached(std::string_view key, std::string_view value) {
  const fs::path path = path_of(key);
  if (path.empty()) return;
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  std::string temporary = path.string() + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) return;
  const std::string entry = header(key, value).append(value);
  const bool whole = write(file, entry.data(), entry.size()) == std::ssize(entry);
  if (close(file) == 0 && whole) fs::rename(temporary, path, error);
  fs::remove(temporary, error);
}

}  // namespace lossrt::cuda
