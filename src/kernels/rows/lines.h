// Moves a tile of a tensor whose classes are on a middle axis to and from shared memory. A line is
// one class of the tile's rows, and keeps its misalignment on chip.
//
// A team has a thread for each vector of a whole line, and the block's teams take as many lines at
// a time. That is a multiple of a vector's elements, so all the lines of one thread are misaligned
// alike, and only its two addresses change from one to the next.
#pragma once

#include "kernels/hardware/vector_stores.h"
#include "kernels/rows/problem.h"

namespace lossrt::kernels::rows {

// From one staged line to the next. The spare vector also spreads the lines over the banks.
LOSSRT_DEVICE constexpr i64 line_pitch(i64 line_bytes, i64 stride_bytes) {
  return line_bytes + kVectorBytes + (stride_bytes % kVectorBytes);
}

struct LineTeams {
  i32 size_log2;
  i32 count;

  LOSSRT_DEVICE Team own() const { return Team::of(thread_index(), size_log2); }
  LOSSRT_DEVICE int index() const { return thread_index() >> size_log2; }
};

// In bytes.
struct LineLayout {
  i64 stride;  // in global memory
  i64 teams_stride;
  u32 first_slot;  // in shared memory
  u32 pitch;
  u32 teams_pitch;
};

// Some of a tile's lines, and where they are on chip.
struct Lines {
  int first;
  int count;
  int first_in_ring;
};

// One thread's part in moving lines of `bytes` each, the first of which is at `source`.
class StagedLines {
 public:
  LOSSRT_DEVICE StagedLines(const LineTeams& teams, const LineLayout& layout, const Tensor& tensor,
                            const void* source, int bytes, int lines)
      : teams_(teams),
        layout_(layout),
        tensor_(tensor),
        source_(static_cast<const u8*>(source)),
        origin_(shared_origin() + layout.first_slot + misalignment(source)),
        bytes_(bytes),
        is_at_end_(reaches_end(0, lines)) {}

  LOSSRT_DEVICE u32 address(const Lines& lines, int line) const {
    return origin_ + ((lines.first_in_ring + line) * layout_.pitch);
  }
  LOSSRT_DEVICE u32 pitch() const { return layout_.pitch; }

  // The whole block calls it, and later wait_for_vector_copies.
  LOSSRT_DEVICE void fetch(const Lines& lines) const {
    const u8* const from = source_of(lines.first + teams_.index());
    const int shift = static_cast<int>(misalignment(from));
    const Team team = teams_.own();
    if (is_at_end_ && reaches_end(lines.first, lines.count)) {
      for_each_line<false>(lines, from, layout_, 0, [&](const u8* global, u32 shared) {
        CopiedBytes(shared_pointer(shared), global, bytes_, shift, kVectorBytes,
                    {tensor_.data, tensor_.end}, team)
            .copy_vectors(shared_pointer(shared), global, team);
      });
      return;
    }
    if (const int offset = (team.rank * kVectorBytes) - shift; offset < bytes_) {
      for_each_line<true>(lines, from, layout_, offset, [](const u8* global, u32 shared) {
        copy_vector(shared_pointer(shared), global);
      });
    }
    // A misaligned line has one vector more than its team has threads.
    if ((origin_ | layout_.pitch) % kVectorBytes == 0) return;
    LOSSRT_NO_UNROLL
    for (int line = thread_index(); line < lines.count; line += block_threads()) {
      const u8* const start = source_of(lines.first + line);
      const int offset = (team.size * kVectorBytes) - static_cast<int>(misalignment(start));
      if (offset < bytes_)
        copy_vector(shared_pointer(address(lines, line) + offset), start + offset);
    }
  }

  // Writes the lines to a tile that starts at `out`, and has a layout of its own.
  template <class T>
  LOSSRT_DEVICE void flush(const Lines& lines, T* out, const LineLayout& layout,
                           Edges edges) const {
    const int count = bytes_ / int{sizeof(T)};
    u8* const to = reinterpret_cast<u8*>(out) + ((lines.first + teams_.index()) * layout.stride);
    const Team team = teams_.own();
    const AlignedParts parts = edges.parts(reinterpret_cast<T*>(to), count);
    const int index = parts.head + (team.rank * kVectorElements<T>);
    const int offset = index * int{sizeof(T)};
    if (index < parts.body_end && (address(lines, teams_.index()) + offset) % kVectorBytes == 0) {
      for_each_line<true>(lines, to, layout, offset, [&](u8* global, u32 shared) {
        store_streaming(reinterpret_cast<Bytes16*>(global),
                        *reinterpret_cast<const Bytes16*>(shared_pointer(shared)));
      });
    } else if (index < parts.body_end) {
      for_each_line<false>(lines, to, layout, offset, [&](u8* global, u32 shared) {
        store_streaming(reinterpret_cast<Bytes16*>(global),
                        Staged<T>{shared}.template vectors<1>(0)[0]);
      });
    }
    edges.for_each(parts, count, team, [&](int edge) {
      for_each_line<true>(lines, to, layout, edge * int{sizeof(T)}, [](u8* global, u32 shared) {
        *reinterpret_cast<T*>(global) = Staged<T>{shared}[0];
      });
    });
  }

 private:
  LOSSRT_DEVICE const u8* source_of(int line) const { return source_ + (line * layout_.stride); }

  // Whether a whole vector of these lines might reach outside the tensor.
  LOSSRT_DEVICE bool reaches_end(int first, int count) const {
    return (misalignment(tensor_.data) != 0 && source_of(first) - tensor_.data < kVectorBytes) ||
           (misalignment(tensor_.end) != 0 &&
            tensor_.end - source_of(first + count - 1) < bytes_ + kVectorBytes);
  }

  // Calls copy(global, shared) at `offset` in each of this team's lines.
  template <bool kIsHot, class Byte, class Copy>
  LOSSRT_DEVICE void for_each_line(const Lines& lines, Byte* global, const LineLayout& of_global,
                                   int offset, Copy copy) const {
    u32 shared = address(lines, teams_.index()) + offset;
    global += offset;
    int left = lines.count - teams_.index();
    const auto copy_next = [&] {
      copy(global, shared);
      global += of_global.teams_stride;
      shared += layout_.teams_pitch;
    };
    constexpr int kAtOnce = 4;
    LOSSRT_NO_UNROLL
    for (; kIsHot && left > (kAtOnce - 1) * teams_.count; left -= kAtOnce * teams_.count) {
      LOSSRT_UNROLL
      for (int i = 0; i < kAtOnce; ++i) copy_next();
    }
    LOSSRT_NO_UNROLL
    for (; left > 0; left -= teams_.count) copy_next();
  }

  const LineTeams& teams_;
  const LineLayout& layout_;
  const Tensor& tensor_;
  const u8* source_;
  u32 origin_;
  int bytes_;
  bool is_at_end_;
};

}  // namespace lossrt::kernels::rows
