// Brings global memory on chip through a ring of shared-memory slots, at any alignment.
//
// Copies move whole aligned vectors, so data keeps its misalignment in its slot, and readers shift
// it out. Elements thus reach lanes by their index, never by their address, which is what makes
// results independent of strides and alignment.
#pragma once

#include "kernels/hardware/collectives.h"

namespace lossrt::kernels {

constexpr int kMaxSlots = 16;

// Long copies move whole cache lines, which the copy engine is quickest at.
constexpr int kLineBytes = 128;

// The room that `bytes` of data need at any misalignment, if copies move units of `unit` bytes.
LOSSRT_DEVICE constexpr i64 staged_bytes(i64 bytes, i64 unit = kLineBytes) {
  return round_up(bytes + unit - 1, unit);
}

// A tensor's first and past-the-last byte. Nothing outside them is read.
struct Bounds {
  const u8* begin;
  const u8* end;
};

// `size` threads that make one copy together.
struct Team {
  int rank;
  int size;

  // That of a thread, where teams are neighbours.
  static LOSSRT_DEVICE Team of(int thread, int size_log2) {
    return {thread & ((1 << size_log2) - 1), 1 << size_log2};
  }
};

// Elements in shared memory. With kOneShift, all lanes of a warp read at the same misalignment.
template <class T, bool kOneShift = true>
struct Staged {
  static constexpr int kWidth = kVectorElements<T>;

  u32 address;  // of element 0

  LOSSRT_DEVICE T operator[](int index) const {
    return *reinterpret_cast<const T*>(shared_pointer(address + (index * u32{sizeof(T)})));
  }

  // kCount vectors: the first starts at element `index`, the others each `step` elements later,
  // which is a whole number of vectors.
  template <int kCount>
  LOSSRT_DEVICE Array<Bytes16, kCount> vectors(int index, int step = 0) const {
    const u32 first = address + (index * u32{sizeof(T)});
    Array<Bytes16, kCount> result;
    const auto each = [&](auto read) {
      LOSSRT_UNROLL
      for (int i = 0; i < kCount; ++i) result[i] = read(i * step * u32{sizeof(T)});
    };
    if (first % kVectorBytes == 0) {
      each([&](u32 offset) { return at<Bytes16>(first + offset); });
    } else if constexpr (!kOneShift) {
      each([&](u32 offset) { return straddling((first & ~15U) + offset, first); });
    } else if (sizeof(T) == 8 || (first & 4) == 0) {
      each([&](u32 offset) { return shifted<false>((first & ~3U) + offset, first); });
    } else {
      each([&](u32 offset) { return shifted<true>((first & ~3U) + offset, first); });
    }
    return result;
  }

  template <int kCount>
  LOSSRT_DEVICE Array<RealOf<T>, kCount * kWidth> load(int index, int step = 0) const {
    return unpack(bit_cast<Pack<T, kCount * kWidth>>(vectors<kCount>(index, step)));
  }

 private:
  template <class Value>
  static LOSSRT_DEVICE Value at(u32 aligned) {
    return *reinterpret_cast<const Value*>(shared_pointer(aligned));
  }

  // Registers cannot be indexed, so narrower loads put the words in their places: from an even or
  // an odd word on.
  template <bool kOdd>
  static LOSSRT_DEVICE Bytes16 shifted(u32 word, u32 first) {
    constexpr u32 kLone = kOdd ? 0 : 4;  // the word that has no partner
    Array<u32, 5> words{};
    if (kOdd || sizeof(T) == 2) words[kLone] = at<u32>(word + (4 * kLone));
    LOSSRT_UNROLL
    for (int i = kOdd ? 1 : 0; i < 4; i += 2) {
      const auto pair = at<Pack<u32, 2>>(word + (4 * i));
      words[i] = pair.at[0];
      words[i + 1] = pair.at[1];
    }
    return from_half_word(words, first);
  }

  // A barrel shifter over two vectors takes more instructions, but the same ones in every lane.
  static LOSSRT_DEVICE Bytes16 straddling(u32 aligned, u32 first) {
    auto words = bit_cast<Array<u32, 8>>(
        Array<Bytes16, 2>{{at<Bytes16>(aligned), at<Bytes16>(aligned + kVectorBytes)}});
    LOSSRT_UNROLL
    for (int i = 0; i < 6; ++i) words[i] = (first & 8) != 0 ? words[i + 2] : words[i];
    if constexpr (sizeof(T) <= 4) {
      LOSSRT_UNROLL
      for (int i = 0; i < 5; ++i) words[i] = (first & 4) != 0 ? words[i + 1] : words[i];
    }
    return from_half_word(words, first);
  }

  // The first four words, or half a word later if `first` is in the middle of one.
  template <int kWords>
  static LOSSRT_DEVICE Bytes16 from_half_word(Array<u32, kWords> words, u32 first) {
    if constexpr (sizeof(T) == 2) {
      LOSSRT_UNROLL
      for (int i = 0; i < 4; ++i) {
        words[i] = static_cast<u32>(((u64{words[i + 1]} << 32) | words[i]) >> ((first & 2) * 8));
      }
    }
    return {{words[0], words[1], words[2], words[3]}};
  }
};

// What a copy of whole units of `unit` bytes takes, relative to `source`. At a misaligned end of
// the tensor that is only the vectors inside the bytes, and the team copies the rest by hand.
struct CopiedBytes {
  int first;
  int last;

  // `target` has the misalignment of `source` to a unit: `shift`.
  LOSSRT_DEVICE CopiedBytes(u8* target, const u8* source, int bytes, int shift, int unit,
                            Bounds tensor, Team team)
      : first(-shift), last(((shift + bytes + unit - 1) & -unit) - shift) {
    if (source - tensor.begin >= shift && tensor.end - source >= last) return;
    first = -shift & (kVectorBytes - 1);
    last = first + (max(bytes - first, 0) & -kVectorBytes);
    LOSSRT_NO_UNROLL
    for (int i = team.rank; i < bytes - (last - first); i += team.size) {
      const int edge = i < first ? i : i + (last - first);
      target[edge] = source[edge];
    }
  }

  LOSSRT_DEVICE void copy_vectors(u8* target, const u8* source, Team team) const {
    LOSSRT_NO_UNROLL
    for (int i = first + (team.rank * kVectorBytes); i < last; i += team.size * kVectorBytes) {
      copy_vector(target + i, source + i);
    }
  }
};

// The slots' barriers and the copies into them. The caller lays out the slots.
class Ring {
 public:
  // The whole block constructs it. With `bulk`, one warp drives the copy engine; without, all
  // threads copy vectors.
  LOSSRT_DEVICE Ring(CopyBarrier* barriers, int slots, bool bulk)
      : barriers_(barriers), bulk_(bulk) {
    if (thread_index() < slots) {
      barrier_init(barriers + thread_index(), bulk ? kWarpSize : block_threads());
    }
    sync_block();
  }

  // The whole block calls this; the copiers run `copies(team)`, which calls `copy`.
  template <class Copies>
  LOSSRT_DEVICE void fill(int slot, Copies copies) {
    pending_ |= 1U << slot;
    // Warps take turns, or one scheduler would get this work from every block.
    const u32 warp_on_duty = (block_index() + slot) & ((block_threads() / kWarpSize) - 1);
    if (bulk_ && static_cast<u32>(warp_index()) != warp_on_duty) return;
    copies(bulk_ ? Team{lane_index(), kWarpSize} : Team{thread_index(), block_threads()});
    if (!bulk_) tie_vector_copies(barriers_ + slot);
    barrier_arrive(barriers_ + slot);  // each for itself, which publishes what it copied by hand
  }

  // Copies whole units of `unit` bytes, so `destination` has the misalignment of `source` to that.
  LOSSRT_DEVICE void copy(int slot, u32 destination, const u8* source, int bytes, int unit,
                          Bounds tensor, Team team, bool last_use) const {
    u8* const target = shared_pointer(destination);
    const int shift = static_cast<int>(destination) & (unit - 1);
    const CopiedBytes part(target, source, bytes, shift, unit, tensor, team);
    if (!bulk_) {
      part.copy_vectors(target, source, team);
      return;
    }
    if (team.rank == 0 && part.first < part.last) {
      copy_bulk(target + part.first, source + part.first, part.last - part.first, barriers_ + slot,
                last_use);
    }
  }

  // Returns at once if the slot has not been filled since the last wait.
  LOSSRT_DEVICE void wait(int slot) {
    const u32 bit = 1U << slot;
    if ((pending_ & bit) == 0) return;
    barrier_wait(barriers_ + slot, (parities_ >> slot) & 1);
    pending_ ^= bit;
    parities_ ^= bit;
  }

  // The whole block calls this between a slot's last read and its next fill.
  LOSSRT_DEVICE void release() const {
    if (bulk_) fence_before_bulk_copies();
    sync_block();
  }

 private:
  CopyBarrier* barriers_;
  bool bulk_;
  u32 pending_ = 0;   // a bit for each slot
  u32 parities_ = 0;  // likewise
};

}  // namespace lossrt::kernels
