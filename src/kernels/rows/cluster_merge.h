// Merges the sums of a cluster's blocks through their shared memory.
#pragma once

#include "kernels/rows/wide_params.h"

namespace lossrt::kernels::rows {

// Each block pushes its own to those that need them, which then wait only for their own inbox.
// Pulling would keep every block alive until the last had read.
template <class Sum>
class ClusterMerge {
 public:
  LOSSRT_DEVICE ClusterMerge(MergeScratch<Sum>& merge, int blocks)
      : merge_(merge), blocks_(blocks) {}

  // One thread calls it, and a sync_block comes between this and `open`.
  static LOSSRT_DEVICE void initialise(MergeScratch<Sum>& merge) {
    barrier_init(&merge.inbox_barrier, 1);
  }

  // One thread calls it, and a cluster_arrive follows: as early as possible, so that the other
  // blocks never wait for this one to have started.
  LOSSRT_DEVICE void open() const {
    barrier_arrive_expecting(&merge_.inbox_barrier, words_of<Sum>() * blocks_);
  }

  // One warp calls this and `receive`, after a cluster_wait. Lane i sends to block i, if `to_mine`.
  LOSSRT_DEVICE void send(const Sum& own, int rank, bool to_mine) const {
    if (to_mine) send_sum(merge_.inbox[rank], own, &merge_.inbox_barrier, lane_index());
    sync_warp();  // or the compiler lets the senders and the rest go on apart, which costs 0.1 us
  }

  template <class Params>
  LOSSRT_DEVICE Sum receive(const Params& params) const {
    barrier_wait(&merge_.inbox_barrier, 0);
    return merge_inbox(params);
  }

  // For a block that stands in for the whole cluster: one thread posts each slice's sum.
  LOSSRT_DEVICE void post(const Sum& own, int rank) const {
    u32* next = merge_.inbox[rank];
    for_each_word(own, [&](u32 word) { return *next++ = word; });
  }

  template <class Params>
  LOSSRT_DEVICE Sum merge_inbox(const Params& params) const {
    const int lanes = blocks_ <= 4 ? 4 : kMaxClusterBlocks;
    const int source = lane_index() & (lanes - 1);
    const u32* next = merge_.inbox[source];
    Sum part;
    if (source < blocks_) part = for_each_word(part, [&](u32) { return *next++; });
    return merge_lanes(params, part, lanes);
  }

 private:
  MergeScratch<Sum>& merge_;
  int blocks_;
};

}  // namespace lossrt::kernels::rows
