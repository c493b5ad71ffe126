// What the kernels ask of the hardware. primitives_ptx.h answers on a GPU, the tests' simulator
// elsewhere. Grids, clusters and blocks have one dimension, and blocks are whole warps.
#pragma once

#include "kernels/language.h"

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

// ---- Warps and blocks. Every thread of the warp, or of the block, must make the call.

LOSSRT_PRIMITIVE u32 shuffle_xor(u32 value, int lane_mask);
LOSSRT_PRIMITIVE u32 ballot(bool vote);
LOSSRT_PRIMITIVE void sync_warp();
LOSSRT_PRIMITIVE void sync_block();

// ---- Clusters, from sm_90 on. Every thread of the cluster arrives, then waits.

LOSSRT_PRIMITIVE void cluster_arrive();          // publishes this thread's earlier writes
LOSSRT_PRIMITIVE void cluster_arrive_relaxed();  // publishes nothing
LOSSRT_PRIMITIVE void cluster_wait();

// The same shared-memory address in block `rank` of the cluster. That block must have started,
// which only a cluster barrier shows, and must not have exited.
LOSSRT_PRIMITIVE void* in_cluster_block(void* shared, int rank);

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
// and the size, which is not 0, are multiples of 16.
LOSSRT_PRIMITIVE void copy_bulk(void* shared, const void* global, u32 bytes, CopyBarrier* barrier);

// From sm_80 on: 16 aligned bytes. tie_vector_copies ties this thread's outstanding ones to the
// barrier's current phase, and is not an arrival.
LOSSRT_PRIMITIVE void copy_vector(void* shared, const void* global);
LOSSRT_PRIMITIVE void tie_vector_copies(CopyBarrier* barrier);

// Orders this thread's ordinary shared-memory writes before later bulk copies to the same bytes.
LOSSRT_PRIMITIVE void fence_before_bulk_copies();

// ---- Global memory

// For data that is touched once, and should be the first to leave the cache.
LOSSRT_PRIMITIVE Bytes16 load_streaming(const Bytes16* global);
LOSSRT_PRIMITIVE void store_streaming(Bytes16* global, Bytes16 value);

// ---- Programmatic dependent launch. Without it, both do nothing.

// The stream's next kernel may start once every block has said so or exited.
LOSSRT_PRIMITIVE void let_next_kernel_start();
// Until this returns, the stream's previous kernel may be running and its writes unseen.
LOSSRT_PRIMITIVE void wait_for_previous_kernel();

}  // namespace lossrt::kernels

#if defined(__CUDACC__)
#include "kernels/primitives_ptx.h"
#endif
