// Maps a file or drains a pipe, and tells its format by its first bytes.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "files/files.h"
#include "text.h"

namespace lossrt::tools {
namespace {

constexpr size_t kBytesPerRead = 1 << 16;

[[noreturn]] void fail_with_errno() { fail("{}", std::generic_category().message(errno)); }

// A path may hold colons, and so may a name. The path is the longest start that exists.
size_t path_length(const std::string& source) {
  for (size_t end = source.size(); end != 0 && end != source.npos;
       end = source.rfind(':', end - 1)) {
    const std::string path = source.substr(0, end);
    if (path == "-" || access(path.c_str(), F_OK) == 0) return end;
  }
  return source.size();
}

// Stops early at a stream that is in neither format, since it may never end.
std::vector<std::byte> drain(int descriptor) {
  std::vector<std::byte> bytes;
  std::vector<std::byte> part(kBytesPerRead);
  while (bytes.size() < kBytesPerRead || starts_like_npy(bytes) || starts_like_safetensors(bytes)) {
    const ssize_t count = ::read(descriptor, part.data(), part.size());
    if (count < 0) fail_with_errno();
    if (count == 0) break;
    bytes.insert(bytes.end(), part.begin(), part.begin() + count);
    if (bytes.size() > max_array_bytes() / 2) {
      fail("it is too large for a pipe: over a quarter of this machine's memory");
    }
  }
  return bytes;
}

}  // namespace

Array parse_array(std::span<const std::byte> file, const std::string& name) {
  if (file.empty()) fail("it is empty");
  if (starts_like_npy(file)) {
    if (!name.empty()) fail("it is a .npy file, whose one array has no name");
    return parse_npy(file);
  }
  if (file.size() >= 4 && std::memcmp(file.data(), "PK\3\4", 4) == 0) {
    fail("it is a zip archive (.npz or .pt), not a .npy or safetensors file");
  }
  if (!starts_like_safetensors(file)) fail("it is not a .npy file, nor a safetensors file");
  return parse_safetensors(file, name);
}

Array InputFiles::read(const std::string& source) {
  const size_t length = path_length(source);
  try {
    return read_from(source.substr(0, length),
                     length < source.size() ? source.substr(length + 1) : "");
  } catch (const std::bad_alloc&) {
    fail("{}: it is too large for the free memory", source);
  } catch (const std::runtime_error& error) {
    fail("{}: {}", source, error.what());
  }
}

Array InputFiles::read_from(const std::string& path, const std::string& name) {
  struct stat status{};
  if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
    fail_with_errno();
  }
  const bool is_pipe = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
  if (!is_pipe && !S_ISREG(status.st_mode)) fail("it is not a regular file or a pipe");
  // Before it is opened, since a named pipe would wait for another writer.
  const std::pair<uint64_t, uint64_t> identity(status.st_dev, status.st_ino);
  if (pipes_.contains(identity)) return parse_array(pipes_[identity], name);

  int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_with_errno();
  const std::shared_ptr<int> closer(&descriptor, [](const int* opened) { close(*opened); });
  if (is_pipe) return parse_array(pipes_[identity] = drain(descriptor), name);

  // Mapped, so that a file of any size is judged by its header before its data is read.
  paths_.push_back(path == "-" ? "/dev/stdin" : path);
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return parse_array({}, name);
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (bytes == MAP_FAILED) fail_with_errno();
  const std::shared_ptr<void> unmapper(bytes, [size](void* mapped) { munmap(mapped, size); });
  return parse_array({static_cast<const std::byte*>(bytes), size}, name);
}

}  // namespace lossrt::tools
