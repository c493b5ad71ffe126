// Measured on an H100.
#include "plans/tuning/tuning.h"

namespace lossrt::plans {
namespace {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;

}  // namespace

constinit const Tuning kSm90Tuning{
    .narrow{
        .thread_middle_bytes = 160,
        .thread_bytes = 96,
        .thread_odd_bytes = 272,
        // Half as much for each thread costs 5% to 9% in overhead, and twice as much loses
        // occupancy. An eighth over the power of two keeps odd neighbours, such as 257 classes, in
        // their class.
        .lane_bytes = 144,
        .longest_row_bytes = 6 * kKiB,
        .span_bytes = 18432,
        .lone_thread_span_bytes = 27000,
        .least_line_bytes = 512,  // half as much loses 20%
        .least_spans_each = 8,
        // Other blocks hide a block's wait as well as a second slot does, unless that one is cheap.
        .most_second_slot_bytes = 20 * kKiB,
        // Enough blocks to balance the load, and few enough to sum quickly.
        .forward_blocks = 32,
        .gradient_blocks = 48,
        // With fewer, the L2 cache still has the targets when the walk wants them.
        .least_compacted_rows_each = 8192,
    },
    .wide{
        .thread_bytes = 288,  // as for the narrow walk's lanes
        // A ragged last wave costs 1.5% at 4096 rows of 300 KB.
        .least_slice_bytes = 90 * kKiB,
        .blocks = 100,
        .compute_bound_blocks = 12,
        // They cannot take every place on the GPU, so more would spill into a second wave.
        .blocks_in_clusters_of_8 = 3,
        .most_rereading_slices = 4,  // larger clusters leave more multiprocessors idle
        // While one block waits for its loads and one for its cluster, a third can store.
        .least_shared_bytes_for_three_blocks = 200 * kKiB,
        // A third slot is worth 1% where misaligned rows keep a block busy longer, and else costs
        // 0.5%.
        .misaligned_slots = 3,
        // Pieces of two tiles save an instruction a logit: 7% under softcap, and 8% for rows of 8
        // KB at the power cap's clock.
        .least_bytes_in_long_pieces_each = kMiB,
        // A block holds its place for 2 us even if its row is ignored, so a forward pass over short
        // rows takes twice the blocks. That costs 1.5%, and gains 29% with 85% of the rows ignored.
        .most_small_block_bytes = 64 * kKiB,
        .small_block_threads = 128,
        // Below this, reading an ignored row costs less than the 0.6 us of waiting for its target.
        .most_eager_bytes_each = 64 * kKiB,
        .least_bytes_zeroed_later_each = 2 * kMiB,  // above it, one more launch does not show
        .least_rows_in_turns_each = 12,
        .zeroing_blocks = 16,
    },
    .split{
        .least_slice_bytes = 64 * kKiB,
        .gradient_slice_bytes = 64 * kKiB,  // which keeps the last wave short
    },
    .strided{
        .least_classes = 45,  // the narrow walk is 10% ahead at 40, and 10% to 25% behind at 60
        .line_bytes = 256,    // half as much loses 8% at 150 classes, and 16% if misaligned
        .slice_bytes = 54 * kKiB,  // three fit, with their padding and a cluster's mail
        .piece_bytes = 10000,      // 18000 leave room for fewer blocks, and lose up to 5%
        .blocks = 6,               // for a split: 8 lose 15% at 32000 classes
        // Each has so much in flight that more would only shorten the lines, and lose up to 45%.
        .forward_threads = 320,
        .forward_slices = 4,  // 6 gain nothing
        // A block takes 2 us beside its classes, as long as 70 of them take a lane.
        .least_lane_classes = 128,
        .gradient_lane_classes = 256,
        .least_split_row_bytes = 4 * kKiB,
    },
    .flat{
        // A run whose tiles are all in flight at once is mostly latency, which a prefetch hides:
        // 3.9 us against 4.4 for 128 x 4096 f32.
        .threads_in_flight = 768,
        .blocks = 96,  // 32 leave a ragged end that costs 2%, and 500 a longer sum that costs 1%
    },
    .support{
        // One multiprocessor reads this many in the time that a second launch would take.
        .most_totals_for_one_block = 7000,
        .count_blocks = 4,
        .in_place_blocks = 4,  // one wave, so that a rescale by 1 is over at once
    },
    .linear{
        .flops_in_16_bits = 620e12,  // 610 to 670 under the power cap
        .flops = 50e12,
        .bytes_per_second = 3e12,
        .seconds_per_launch = 15e-6,  // with the last, partly filled wave of a product
        .seconds_per_exchange = 30e-6,
        .most_scratch_bytes = 32 * kMiB,  // what NVIDIA recommends from Hopper on
    },
    .hopper{
        .seconds_per_step = 0.72e-6,  // under the power cap
        .seconds_per_launch = 12e-6,
        .seconds_to_score = 40e-6,
        .logits_steps = 3,
        .gradient_steps = 2,
        .adding_steps = 6,
        .narrow_adding_steps = 9,
        .partial_tiles_each = 2,
    },
};

}  // namespace lossrt::plans
