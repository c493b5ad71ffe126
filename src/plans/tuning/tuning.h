// The measured constants that choose kernels and size their grids. Each architecture has a file of
// values, with the measurement beside each.
#pragma once

#include <cstdint>

#include "cuda/properties.h"

namespace lossrt::plans {

// Counts of blocks, and of rows or bytes "each", are for each multiprocessor.
struct Tuning {
  struct Narrow {
    // The longest rows that one thread takes: with classes on the middle axis, with classes last,
    // and with classes last and a length that avoids bank conflicts.
    int64_t thread_middle_bytes, thread_bytes, thread_odd_bytes;
    int64_t lane_bytes;
    int64_t longest_row_bytes;
    int64_t span_bytes, lone_thread_span_bytes;
    int64_t least_line_bytes;  // of one class in a span, on a middle axis
    int64_t least_spans_each;
    int64_t most_second_slot_bytes;
    int64_t forward_blocks, gradient_blocks;
    int64_t least_compacted_rows_each;
  } narrow;

  struct Wide {
    int64_t thread_bytes;
    int64_t least_slice_bytes;
    int64_t blocks, compute_bound_blocks;  // at which the last, ragged wave no longer shows
    int64_t blocks_in_clusters_of_8;
    int most_rereading_slices;
    int64_t least_shared_bytes_for_three_blocks;
    int misaligned_slots;
    int64_t least_bytes_in_long_pieces_each;
    int64_t most_small_block_bytes;
    int small_block_threads;
    int64_t most_eager_bytes_each;
    int64_t least_bytes_zeroed_later_each;
    int64_t least_rows_in_turns_each;
    int64_t zeroing_blocks;
  } wide;

  struct Split {
    int64_t least_slice_bytes;
    int64_t gradient_slice_bytes;
  } split;

  struct Strided {
    int64_t least_classes;
    int64_t line_bytes;
    int64_t slice_bytes;
    int64_t piece_bytes;
    int64_t blocks;
    int64_t forward_threads, forward_slices;
    int64_t least_lane_classes, gradient_lane_classes;
    int64_t least_split_row_bytes;
  } strided;

  struct Flat {
    int64_t threads_in_flight;
    int64_t blocks;
  } flat;

  struct Support {
    int64_t most_totals_for_one_block;
    int64_t count_blocks;
    int64_t in_place_blocks;
  } support;

  struct Linear {
    double flops_in_16_bits, flops;  // each second
    double bytes_per_second;
    double seconds_per_launch, seconds_per_exchange;
    int64_t most_scratch_bytes;  // cuBLASLt's
  } linear;

  struct Hopper {
    double seconds_per_step, seconds_per_launch;
    double seconds_to_score;  // a chunk of rows: the launches around its first product
    // That each epilogue takes as long as.
    int64_t logits_steps, gradient_steps, adding_steps, narrow_adding_steps;
    int64_t partial_tiles_each;  // cluster
  } hopper;
};

extern const Tuning kSm90Tuning;

// An architecture that has not been measured takes sm_90's values.
inline const Tuning& tuning_for(const cuda::Properties& /*device*/) { return kSm90Tuning; }

// The same for every device, so that all ranks of a sharded run choose the same chunks.
inline const Tuning::Linear& linear_tuning() { return kSm90Tuning.linear; }

}  // namespace lossrt::plans
