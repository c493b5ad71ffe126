// Poisoned device memory for one run at a time, which notices every byte that should not change.
#include "check/arena.h"

#include <algorithm>
#include <cstring>

#include "text.h"

namespace lossrt::tools {
namespace {

constexpr size_t kGuardBytes = 256;
constexpr size_t kLeastChunkBytes = size_t{1} << 20;

// Calls visit(offset in the chunk, offset in a dense copy, bytes) for each contiguous stretch.
void for_each_stretch(const Tensor& tensor, const auto& visit) {
  const View& view = tensor.view;
  const int64_t stretch = view.column_stride == 1 ? view.shape.columns : 1;
  const size_t size = tensor.element_bytes;
  for (int64_t i = 0; i < view.shape.elements(); i += stretch) {
    visit(tensor.offset + view.position(i) * size, i * size, stretch * size);
  }
}

}  // namespace

void Arena::clear(Allocation allocation) {
  if (allocation == Allocation::kExact || allocation_ == Allocation::kExact) chunks_.clear();
  if (chunks_.size() > 1) {
    size_t bytes = 0;
    for (const Chunk& chunk : chunks_) bytes += chunk.buffer.size();
    chunks_.clear();
    chunks_.push_back({Buffer(device_, bytes)});
  }
  for (Chunk& chunk : chunks_) chunk.before.clear();
  tensors_.clear();
  allocation_ = allocation;
}

Tensor Arena::place(const char* name, const View& view, size_t element_bytes, int64_t misalignment,
                    Poison poison) {
  if (view.span() == 0) return {.name = name, .view = view, .element_bytes = element_bytes};
  const bool guarded = allocation_ == Allocation::kGuarded;
  const size_t lead = (guarded ? kGuardBytes : 0) + misalignment * element_bytes % 16;
  size_t bytes = lead + view.span() * element_bytes;
  if (guarded) bytes = (bytes / kGuardBytes + 2) * kGuardBytes;
  if (chunks_.empty() || chunks_.back().before.size() + bytes > chunks_.back().buffer.size()) {
    chunks_.push_back({Buffer(device_, guarded ? bytes + kLeastChunkBytes : bytes)});
  }
  Chunk& chunk = chunks_.back();
  const size_t offset = chunk.before.size() + lead;
  chunk.before.resize(chunk.before.size() + bytes, static_cast<std::byte>(poison));
  return tensors_.emplace_back(
      Tensor{name, view, element_bytes, chunks_.size() - 1, offset, chunk.buffer.data() + offset});
}

void Arena::write(const Tensor& tensor, std::span<const std::byte> dense) {
  if (dense.size() != tensor.view.shape.elements() * tensor.element_bytes) {
    reject("the case's {} do not fit its shape", tensor.name);
  }
  for_each_stretch(tensor, [&](size_t at, size_t from, size_t bytes) {
    std::memcpy(&chunks_[tensor.chunk].before[at], &dense[from], bytes);
  });
}

void Arena::upload() {
  for (Chunk& chunk : chunks_) chunk.buffer.upload(chunk.before);
}

void Arena::download() {
  for (Chunk& chunk : chunks_) {
    chunk.after.resize(chunk.before.size());
    chunk.buffer.download(chunk.after);
  }
}

std::vector<std::byte> Arena::read(const Tensor& tensor) {
  std::vector<std::byte> dense(tensor.view.shape.elements() * tensor.element_bytes);
  for_each_stretch(tensor, [&](size_t at, size_t to, size_t bytes) {
    Chunk& chunk = chunks_[tensor.chunk];
    std::memcpy(&dense[to], &chunk.after[at], bytes);
    std::memcpy(&chunk.before[at], &chunk.after[at], bytes);
  });
  return dense;
}

void Arena::require_rest_untouched() const {
  for (size_t index = 0; index < chunks_.size(); ++index) {
    const Chunk& chunk = chunks_[index];
    if (chunk.before.empty() ||
        std::memcmp(chunk.before.data(), chunk.after.data(), chunk.before.size()) == 0) {
      continue;
    }
    const size_t at = std::ranges::mismatch(chunk.before, chunk.after).in1 - chunk.before.begin();
    Tensor nearest;
    for (const Tensor& tensor : tensors_) {
      const bool starts_before = nearest.name == nullptr || tensor.offset <= at + kGuardBytes;
      if (tensor.chunk == index && starts_before) nearest = tensor;
    }
    fail("a stray write at byte {} of {}, which spans {} bytes",
         static_cast<int64_t>(at - nearest.offset), nearest.name,
         nearest.view.span() * nearest.element_bytes);
  }
}

}  // namespace lossrt::tools
