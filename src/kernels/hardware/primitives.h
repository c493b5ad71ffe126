// What the kernels ask of the hardware. primitives_ptx.h answers on a GPU, the tests' simulator
// elsewhere. Grids, clusters and blocks have one dimension, and blocks are whole warps.
#pragma once

#include "kernels/hardware/language.h"

#if defined(__CUDACC__)
#define LOSSRT_PRIMITIVE __device__ __forceinline__
#else
#define LOSSRT_PRIMITIVE
#endif

namespace lossrt::kernels {

struct alignas(kVectorBytes) Bytes16 {
  u32 word[4];
};

// ---- Position

LOSSRT_PRIMITIVE int thread_index();
LOSSRT_PRIMITIVE int block_threads();
LOSSRT_PRIMITIVE u32 block_index();
LOSSRT_PRIMITIVE u32 grid_blocks();

// The block's dynamic shared memory: aligned to 128 bytes, and uninitialised.
LOSSRT_PRIMITIVE u8* shared_memory();

// The same as 32-bit addresses, for inner loops: add offsets to the origin once, outside them.
#if defined(__CUDACC__)
LOSSRT_PRIMITIVE u32 shared_origin();
LOSSRT_PRIMITIVE u8* shared_pointer(u32 address);
#else
inline u32 shared_origin() { return 0; }
inline u8* shared_pointer(u32 address) { return shared_memory() + address; }
#endif

// ---- Warps and blocks. Every thread of the warp, or of the block, must make the call.

LOSSRT_PRIMITIVE u32 shuffle_xor(u32 value, int lane_mask);
LOSSRT_PRIMITIVE u32 ballot(bool vote);
LOSSRT_PRIMITIVE void sync_warp();
LOSSRT_PRIMITIVE void sync_block();

// ---- Asynchronous copies from global to shared memory

// A barrier in shared memory. A phase ends once `arrivals` arrivals have been made and all copies
// tied to it have landed; phases alternate in parity, starting at 0.
struct alignas(8) CopyBarrier {
  u64 state;
};

// One thread initialises; a sync_block must follow before any use.
LOSSRT_PRIMITIVE void barrier_init(CopyBarrier* barrier, int arrivals);
LOSSRT_PRIMITIVE void barrier_arrive(CopyBarrier* barrier);
LOSSRT_PRIMITIVE void barrier_wait(CopyBarrier* barrier, u32 parity);

// From sm_90 on: one copy by the copy engine, tied to the barrier's current phase. The addresses
// and the size, which is not 0, are multiples of 16. With `last_use`, the source is the first to
// leave the L2 cache, which speeds up a kernel that only reads and slows one that writes as much.
LOSSRT_PRIMITIVE void copy_bulk(void* shared, const void* global, u32 bytes, CopyBarrier* barrier,
                                bool last_use = false);

// From sm_80 on: 16 aligned bytes. tie_vector_copies ties this thread's outstanding ones to the
// barrier's current phase, and is not an arrival. Or the thread waits for them itself.
LOSSRT_PRIMITIVE void copy_vector(void* shared, const void* global);
LOSSRT_PRIMITIVE void tie_vector_copies(CopyBarrier* barrier);
LOSSRT_PRIMITIVE void wait_for_vector_copies();

// Orders this thread's ordinary reads and writes of shared memory before later bulk copies to the
// same bytes, which a barrier alone does not. For another thread's copies, a barrier must follow.
LOSSRT_PRIMITIVE void fence_before_bulk_copies();

// ---- Clusters, from sm_90 on

// Every thread of the cluster arrives, then waits. That shows that all blocks have started and have
// initialised their barriers, and orders nothing else.
LOSSRT_PRIMITIVE void cluster_arrive();
LOSSRT_PRIMITIVE void cluster_wait();

// An arrival that also holds the phase open until `words` words have been sent to the barrier.
LOSSRT_PRIMITIVE void barrier_arrive_expecting(CopyBarrier* barrier, int words);

// Stores to the same shared address in block `rank`, and counts towards that block's barrier.
// Unlike a store followed by a releasing barrier, it needs no fence across the whole GPU.
LOSSRT_PRIMITIVE void send_word(u32* shared, u32 word, CopyBarrier* barrier, int rank);

// ---- Global memory

// For data that this kernel is done with, and that should be the first to leave the cache.
LOSSRT_PRIMITIVE void store_streaming(Bytes16* global, Bytes16 value);

// A hint to bring these bytes into the L2 cache. It reads nothing, so they need not be ready.
#if defined(__CUDACC__)
LOSSRT_PRIMITIVE void prefetch(const void* global);
#else
inline void prefetch(const void* /*global*/) {}
#endif

// A hint to bring the kernel's argument into the constant cache at once. A short run otherwise
// waits for each of its lines in turn, where the code first reads it.
template <class Params>
LOSSRT_DEVICE void prefetch_parameters([[maybe_unused]] const Params& params) {
#if defined(__CUDACC__)
  constexpr int kLineWords = 16;
  constexpr int kWords = sizeof(Params) / sizeof(u32);
  const auto* words = reinterpret_cast<const u32*>(&params);
  u32 all = words[kWords - 1];
  LOSSRT_UNROLL
  for (int i = 0; i < kWords; i += kLineWords) all ^= words[i];
  // PTX has no prefetch for parameters, so they are read, and given a use that does no harm.
  if (all == 0x9e3779b9) __nanosleep(0);
#endif
}

// ---- Programmatic dependent launch. Without it, both do nothing.

// The stream's next kernel may start once every block has said so or exited.
LOSSRT_PRIMITIVE void let_next_kernel_start();
// Until this returns, the stream's previous kernel may be running and its writes unseen.
LOSSRT_PRIMITIVE void wait_for_previous_kernel();

}  // namespace lossrt::kernels

#if defined(__CUDACC__)
#include "kernels/hardware/primitives_ptx.h"
#endif
