// The primitives on a GPU. All inline PTX for threads and memory is here.
#pragma once

#include "kernels/primitives.h"

// Plans never send an older GPU down a path that needs these instructions.
#if __CUDA_ARCH__ >= 900
#define LOSSRT_FROM_SM90(...) asm volatile(__VA_ARGS__)
#else
#define LOSSRT_FROM_SM90(...)
#endif

namespace lossrt::kernels {

LOSSRT_DEVICE u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

LOSSRT_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
LOSSRT_DEVICE int block_threads() { return static_cast<int>(blockDim.x); }
LOSSRT_DEVICE u32 block_index() { return blockIdx.x; }
LOSSRT_DEVICE u32 grid_blocks() { return gridDim.x; }

LOSSRT_DEVICE u8* shared_memory() {
  extern __shared__ __align__(128) u8 dynamic_shared[];
  return dynamic_shared;
}

LOSSRT_DEVICE u32 shuffle_xor(u32 value, int lane_mask) {
  return __shfl_xor_sync(~0U, value, lane_mask);
}
LOSSRT_DEVICE u32 ballot(bool vote) { return __ballot_sync(~0U, static_cast<int>(vote)); }
LOSSRT_DEVICE void sync_warp() { __syncwarp(); }
LOSSRT_DEVICE void sync_block() { __syncthreads(); }

LOSSRT_DEVICE void cluster_arrive() { LOSSRT_FROM_SM90("barrier.cluster.arrive;" :: : "memory"); }
LOSSRT_DEVICE void cluster_arrive_relaxed() {
  LOSSRT_FROM_SM90("barrier.cluster.arrive.relaxed;" :: : "memory");
}
LOSSRT_DEVICE void cluster_wait() { LOSSRT_FROM_SM90("barrier.cluster.wait;" :: : "memory"); }

LOSSRT_DEVICE void* in_cluster_block(void* shared, [[maybe_unused]] int rank) {
  LOSSRT_FROM_SM90("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
  return shared;
}

LOSSRT_DEVICE void barrier_init(CopyBarrier* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals)
               : "memory");
  fence_before_bulk_copies();  // the copy engine, too, must see the initialised barrier
}

LOSSRT_DEVICE void barrier_arrive(CopyBarrier* barrier) {
  asm volatile(
      "{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }" ::"r"(shared_address(barrier))
      : "memory");
}

// try_wait lets the hardware suspend the thread; before sm_90 it can only poll.
#if __CUDA_ARCH__ >= 900
#define LOSSRT_BARRIER_TEST "mbarrier.try_wait"
#else
#define LOSSRT_BARRIER_TEST "mbarrier.test_wait"
#endif

LOSSRT_DEVICE void barrier_wait(CopyBarrier* barrier, u32 parity) {
  u32 done = 0;
  while (done == 0) {
    asm volatile("{ .reg .pred p; " LOSSRT_BARRIER_TEST
                 ".parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(shared_address(barrier)), "r"(parity)
                 : "memory");
  }
}

LOSSRT_DEVICE void copy_bulk([[maybe_unused]] void* shared, [[maybe_unused]] const void* global,
                             [[maybe_unused]] u32 bytes, [[maybe_unused]] CopyBarrier* barrier) {
  LOSSRT_FROM_SM90(
      "mbarrier.expect_tx.relaxed.cta.shared.b64 [%3], %2;\n"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(shared)),
      "l"(global), "r"(bytes), "r"(shared_address(barrier)) : "memory");
}

LOSSRT_DEVICE void copy_vector(void* shared, const void* global) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
               "l"(global)
               : "memory");
}

LOSSRT_DEVICE void tie_vector_copies(CopyBarrier* barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

LOSSRT_DEVICE void fence_before_bulk_copies() {
  LOSSRT_FROM_SM90("fence.proxy.async.shared::cta;" :: : "memory");
}

LOSSRT_DEVICE Bytes16 load_streaming(const Bytes16* global) {
  return bit_cast<Bytes16>(__ldcs(reinterpret_cast<const uint4*>(global)));
}

LOSSRT_DEVICE void store_streaming(Bytes16* global, Bytes16 value) {
  __stcs(reinterpret_cast<uint4*>(global), bit_cast<uint4>(value));
}

LOSSRT_DEVICE void let_next_kernel_start() {
  LOSSRT_FROM_SM90("griddepcontrol.launch_dependents;" :: : "memory");
}
LOSSRT_DEVICE void wait_for_previous_kernel() {
  LOSSRT_FROM_SM90("griddepcontrol.wait;" :: : "memory");
}

}  // namespace lossrt::kernels
