// The primitives on a GPU, for primitives.h alone to include. All inline PTX for threads and memory
// is here.
#pragma once

#include "kernels/hardware/language.h"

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
  // NOLINTNEXTLINE(bugprone-dynamic-static-initializers): shared memory is never initialised
  extern __shared__ __align__(128) u8 dynamic_shared[];
  return dynamic_shared;
}

LOSSRT_DEVICE u32 shared_origin() {
  // Opaque, or the compiler derives it anew, from a special register, at every access.
  u32 origin = shared_address(shared_memory());
  asm("" : "+r"(origin));
  return origin;
}

LOSSRT_DEVICE u8* shared_pointer(u32 address) {
  return static_cast<u8*>(__cvta_shared_to_generic(address));
}

LOSSRT_DEVICE u32 shuffle_xor(u32 value, int lane_mask) {
  return __shfl_xor_sync(~0U, value, lane_mask);
}
LOSSRT_DEVICE u32 ballot(bool vote) { return __ballot_sync(~0U, static_cast<int>(vote)); }
LOSSRT_DEVICE void sync_warp() { __syncwarp(); }
LOSSRT_DEVICE void sync_block() { __syncthreads(); }

LOSSRT_DEVICE void barrier_init(CopyBarrier* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(arrivals)
               : "memory");
  LOSSRT_FROM_SM90("fence.mbarrier_init.release.cluster;" :: : "memory");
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
  while (done == 0) {  // NOLINT(bugprone-infinite-loop): the instruction sets it
    asm volatile("{ .reg .pred p; " LOSSRT_BARRIER_TEST
                 ".parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(shared_address(barrier)), "r"(parity)
                 : "memory");
  }
}

// On sm_120 a copy to "shared::cluster" becomes a call into the driver, which then holds gigabytes.
// An NVRTC that is too old for the block-local form is too old for sm_120 too.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 8
#define LOSSRT_OWN_SHARED "shared::cluster"
#else
#define LOSSRT_OWN_SHARED "shared::cta"
#endif

LOSSRT_DEVICE void copy_bulk([[maybe_unused]] void* shared, [[maybe_unused]] const void* global,
                             [[maybe_unused]] u32 bytes, [[maybe_unused]] CopyBarrier* barrier,
                             bool last_use) {
  [[maybe_unused]] u64 policy = 0;
  if (last_use) {
    LOSSRT_FROM_SM90("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
  } else {
    LOSSRT_FROM_SM90("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(policy));
  }
  LOSSRT_FROM_SM90(
      "mbarrier.expect_tx.relaxed.cta.shared.b64 [%3], %2;\n"
      "cp.async.bulk." LOSSRT_OWN_SHARED
      ".global.mbarrier::complete_tx::bytes.L2::cache_hint "
      "[%0], [%1], %2, [%3], %4;" ::"r"(shared_address(shared)),
      "l"(global), "r"(bytes), "r"(shared_address(barrier)), "l"(policy) : "memory");
}

// With a cache policy, ptxas can encode this as an illegal instruction in an unrolled loop.
LOSSRT_DEVICE void copy_vector(void* shared, const void* global) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(shared)),
               "l"(global)
               : "memory");
}

LOSSRT_DEVICE void tie_vector_copies(CopyBarrier* barrier) {
  asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

LOSSRT_DEVICE void wait_for_vector_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

LOSSRT_DEVICE void fence_before_bulk_copies() {
  LOSSRT_FROM_SM90("fence.proxy.async.shared::cta;" :: : "memory");
}

LOSSRT_DEVICE void cluster_arrive() {
  LOSSRT_FROM_SM90("barrier.cluster.arrive.relaxed;" :: : "memory");
}
LOSSRT_DEVICE void cluster_wait() { LOSSRT_FROM_SM90("barrier.cluster.wait;" :: : "memory"); }

LOSSRT_DEVICE void barrier_arrive_expecting([[maybe_unused]] CopyBarrier* barrier,
                                            [[maybe_unused]] int words) {
  LOSSRT_FROM_SM90(
      "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
      "r"(words * 4) : "memory");
}

LOSSRT_DEVICE void send_word([[maybe_unused]] u32* shared, [[maybe_unused]] u32 word,
                             [[maybe_unused]] CopyBarrier* barrier, [[maybe_unused]] int rank) {
  LOSSRT_FROM_SM90(
      "{ .reg .u32 to, barrier_there;\n"
      "mapa.shared::cluster.u32 to, %0, %3;\n"
      "mapa.shared::cluster.u32 barrier_there, %2, %3;\n"
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [to], %1, [barrier_there]; }" ::
          "r"(shared_address(shared)),
      "r"(word), "r"(shared_address(barrier)), "r"(rank) : "memory");
}

LOSSRT_DEVICE void store_streaming(Bytes16* global, Bytes16 value) {
  __stcs(reinterpret_cast<uint4*>(global), bit_cast<uint4>(value));
}

LOSSRT_DEVICE void prefetch(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
}

LOSSRT_DEVICE void let_next_kernel_start() {
  LOSSRT_FROM_SM90("griddepcontrol.launch_dependents;" :: : "memory");
}
LOSSRT_DEVICE void wait_for_previous_kernel() {
  LOSSRT_FROM_SM90("griddepcontrol.wait;" :: : "memory");
}

}  // namespace lossrt::kernels
