// Merges the statistics of a cluster's blocks through their shared memory.
#pragma once

#include "kernels/cross_entropy/wide_params.h"

namespace lossrt::kernels::cross_entropy {

// Each block pushes its own to those that need them, which then wait only for their own inbox.
// Pulling would keep every block alive until the last had read.
template <class V>
class ClusterMerge {
 public:
  LOSSRT_DEVICE ClusterMerge(WideScratch<V>& scratch, int blocks)
      : scratch_(scratch), blocks_(blocks) {}

  // A sync_block must come between this and `open`.
  static LOSSRT_DEVICE void initialise(WideScratch<V>& scratch) {
    if (thread_index() == 0) barrier_init(&scratch.inbox_barrier, 1);
  }

  // As early as possible, so that the other blocks never wait for this one to have started.
  LOSSRT_DEVICE void open() const {
    if (thread_index() == 0) {
      int words = 0;
      for_each_word(Statistics<V>{}, [&](u32 word) {
        ++words;
        return word;
      });

      barrier_arrive_expecting(&scratch_.inbox_barrier, words * blocks_);
    }
    cluster_arrive();
  }

  // One warp calls this and `receive`, after a cluster_wait. Lane i sends to block i, if `to_mine`.
  LOSSRT_DEVICE void send(const Statistics<V>& own, int rank, bool to_mine) const {
    if (!to_mine) return;
    u32* next = scratch_.inbox[rank];
    for_each_word(own, [&](u32 word) {
      send_word(next++, word, &scratch_.inbox_barrier, lane_index());
      return word;
    });
  }

  LOSSRT_DEVICE Statistics<V> receive(const Params& params) const {
    barrier_wait(&scratch_.inbox_barrier, 0);
    return merge_inbox(params);
  }

  // For a block that stands in for the whole cluster: one thread posts each slice's statistics.
  LOSSRT_DEVICE void post(const Statistics<V>& own, int rank) const {
    u32* next = scratch_.inbox[rank];
    for_each_word(own, [&](u32 word) { return *next++ = word; });
  }

  LOSSRT_DEVICE Statistics<V> merge_inbox(const Params& params) const {
    const int lanes = blocks_ <= 4 ? 4 : kMaxClusterBlocks;
    const int source = lane_index() & (lanes - 1);
    const u32* next = scratch_.inbox[source];
    Statistics<V> part;
    if (source < blocks_) part = for_each_word(part, [&](u32) { return *next++; });
    return merge_lanes(params, part, lanes);
  }

 private:
  template <class Convert>
  static LOSSRT_DEVICE Statistics<V> for_each_word(const Statistics<V>& statistics,
                                                   Convert convert) {
    return statistics.template map<typename V::Real>(
        [&](auto field) { return map_words(field, convert); });
  }

  WideScratch<V>& scratch_;
  int blocks_;
};

}  // namespace lossrt::kernels::cross_entropy
