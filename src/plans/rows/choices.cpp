// The list of walks, and the rules that choose among them.
#include "plans/rows/choices.h"

#include <algorithm>
#include <array>
#include <bit>

#include "error.h"
#include "plans/rows/geometry.h"
#include "plans/tuning/tuning.h"

namespace lossrt::plans::rows {
namespace {

// The other sizes fit a GPU's groups of multiprocessors badly: on an H100, 5 loses 1% and 12 loses
// 16% to 6.
constexpr std::array kClusterSizes{1, 2, 3, 4, 6, 8, 16};
constexpr std::array kStridedClusterSizes{2, 3, 4, 6};
constexpr std::array kSplitSlices{16, 128};

int power_of_two_at_least(int64_t value, int least, int most) {
  return static_cast<int>(std::bit_ceil<uint64_t>(std::clamp<int64_t>(value, least, most)));
}

// The smallest cluster of at least `blocks`, or the device's largest.
int cluster_of(int64_t blocks, const cuda::Properties& device) {
  int size = 1;
  for (const int next : kClusterSizes) {
    if (size < blocks && next <= device.max_cluster_blocks) size = next;
  }
  return size;
}

// One thread for a row saves the merge, and reads an odd row without bank conflicts. Rows of a
// multiple of 32 bytes would conflict, and are better read as vectors by several lanes.
bool suits_one_thread(const RowShape& shape, const Tuning& all) {
  const Tuning::Narrow& tuning = all.narrow;
  const int64_t bytes = shape.row_bytes();
  if (shape.classes_middle) {
    return bytes <= tuning.thread_middle_bytes && shape.classes < all.strided.least_classes;
  }
  return bytes <= tuning.thread_bytes || (bytes <= tuning.thread_odd_bytes && bytes % 32 != 0 &&
                                          shape.classes <= kMostClassesPerThread);
}

// With a cluster, if one can keep a tile on chip for the gradient.
Walk strided_walk_of(const RowShape& shape, const cuda::Properties& device, int lanes,
                     bool keeps_row) {
  const int64_t slice_bytes = tuning_for(device).strided.slice_bytes;
  const int64_t bytes = shape.row_bytes() * kStridedThreads / lanes;
  const int blocks = cluster_of(ceil_div(bytes, slice_bytes), device);
  const bool fits = blocks <= kStridedClusterSizes.back() && bytes <= blocks * slice_bytes;
  return {Walk::kStrided, lanes, keeps_row && fits ? blocks : 1};
}

// The best walk when there are rows enough to fill the GPU. It depends only on the size of a row.
Walk walk_for_many_rows(const RowShape& shape, const cuda::Properties& device, bool keeps_row) {
  const Tuning& tuning = tuning_for(device);
  const bool async = !device.from_hopper();
  const int64_t bytes = shape.row_bytes();
  const int threads = power_of_two_at_least(ceil_div(bytes, tuning.wide.thread_bytes), 32, 256);
  if (shape.is_sharded) return {Walk::kShard, threads, 1, async};
  if (shape.has_only_wide_walk && bytes <= tuning.narrow.longest_row_bytes) {
    return {Walk::kWide, threads, 1, async};
  }
  if (suits_one_thread(shape, tuning)) return {Walk::kNarrow, 1, 1, async};
  if (shape.classes_middle) {
    const auto lanes = kStridedThreads * shape.element_bytes / tuning.strided.line_bytes;
    return strided_walk_of(shape, device, static_cast<int>(lanes), keeps_row);
  }
  if (bytes <= tuning.narrow.longest_row_bytes) {
    return {Walk::kNarrow, power_of_two_at_least(ceil_div(bytes, tuning.narrow.lane_bytes), 2, 32),
            1, async};
  }
  const int blocks =
      keeps_row ? cluster_of(ceil_div(bytes, resident_slice_bytes(device)), device) : 1;
  return {Walk::kWide, blocks > 1 ? 256 : threads, blocks, async};
}

// With few rows, each gets more threads.
struct Spread {
  int64_t rows;
  int64_t to_fill;  // threads for each row that would fill the GPU,
  int64_t threads;  // and that the row has two vectors each for

  Spread(const RowShape& shape, const cuda::Properties& device)
      : rows(std::max<int64_t>(shape.all_rows(), 1)),
        to_fill(ceil_div<int64_t>(int64_t{device.multiprocessors} * 1024, rows)),
        threads(std::min(to_fill, ceil_div<int64_t>(shape.row_bytes(), 32))) {}

  int64_t blocks() const { return threads / 256; }
  int block_threads(int least) const { return power_of_two_at_least(threads, least, 256); }
};

std::vector<Walk> strided_walks(const RowShape& shape, const cuda::Properties& device,
                                const Spread& spread, Walk walk) {
  const Tuning::Strided& tuning = tuning_for(device).strided;
  // Lines of half the length lose less than a second read does or, in 16 bits, a large cluster.
  const bool is_aligned = shape.rows * shape.element_bytes % kernels::kVectorBytes == 0;
  for (int lanes = 2 * walk.lanes; shape.has_gradient && lanes <= 4; lanes *= 2) {
    const Walk shorter = strided_walk_of(shape, device, lanes, true);
    // Short misaligned lines are too slow to write, unless their tiles overlap.
    if (!is_aligned && overlapping_rows(shape, strided_tile_rows(shorter), shape.rows) == 0) break;
    const bool is_large = walk.lanes == 1 && walk.slices > (is_aligned ? 2 : 4);
    if (shorter.slices > 1 && (is_large || walk.slices == 1)) walk = shorter;
  }
  // More lanes share a row when a batch has too few for a tile, or all have too few for the GPU.
  const int64_t for_gpu =
      shape.has_gradient ? spread.to_fill
                         : ceil_div(device.multiprocessors * tuning.forward_threads, spread.rows);
  const int64_t to_fill = std::min(for_gpu, shape.classes / tuning.least_lane_classes);
  const int64_t for_tile = kStridedThreads / std::max<int64_t>(shape.rows, 1);
  const int lanes = power_of_two_at_least(std::max(for_tile, to_fill / walk.slices), 1, 32);
  const int few_lanes = std::max(walk.lanes, 2);
  if (lanes > walk.lanes) walk = {Walk::kStrided, lanes == 16 ? 8 : lanes};

  const Walk split{.kind = Walk::kStrided, .lanes = for_tile < 4 ? 1 : 8, .splits = true};
  const bool splits = walk.slices == 1 && shape.row_bytes() >= tuning.least_split_row_bytes &&
                      recorded_slices(shape, device, split) > 1;
  if (splits) return {split, walk};
  if (shape.has_gradient || for_tile > few_lanes) return {walk};
  // A cluster spreads a row as more lanes do, but leaves the lines long.
  const int blocks =
      cluster_of(std::min(ceil_div<int64_t>(to_fill, few_lanes), tuning.forward_slices), device);
  return {blocks > 1 ? Walk{Walk::kStrided, few_lanes, blocks} : walk};
}

Walk wide_walk(const RowShape& shape, const cuda::Properties& device, const Spread& spread,
               Walk walk) {
  // Slices enough that the last, ragged wave of blocks is a small part of the whole.
  const Tuning::Wide& tuning = tuning_for(device).wide;
  const int64_t blocks = device.multiprocessors *
                         (shape.is_compute_bound ? tuning.compute_bound_blocks : tuning.blocks);
  const int64_t for_balance =
      std::min(ceil_div(blocks, spread.rows), shape.row_bytes() / tuning.least_slice_bytes);
  if (shape.rereads_freely && walk.slices <= 2 * tuning.most_rereading_slices) {
    walk.slices = std::min(walk.slices, tuning.most_rereading_slices);
  }
  int slices = cluster_of(std::max({int64_t{walk.slices}, spread.blocks(), for_balance}), device);
  const int64_t in_a_wave = device.multiprocessors * tuning.blocks_in_clusters_of_8;
  if (slices == 8 && spread.rows * slices > in_a_wave) {
    slices = cluster_of(std::max<int64_t>({walk.slices, for_balance, 6}), device);
  }
  if (!shape.rereads_row() && !shape.is_paired() &&
      shape.row_bytes() <= tuning.most_small_block_bytes) {
    walk.lanes = std::min(walk.lanes, tuning.small_block_threads);
  }
  return {Walk::kWide, slices > 1 ? 256 : spread.block_threads(std::max(walk.lanes, 32)), slices,
          walk.async};
}

// A second launch pays when `slices` blocks for each row leave most of the GPU idle for long.
bool wants_records(const RowShape& shape, const cuda::Properties& device, const Spread& spread,
                   int64_t slices) {
  return shape.has_every_walk && spread.blocks() >= 4 * slices &&
         shape.row_bytes() >= tuning_for(device).split.least_slice_bytes * slices;
}

// A second walk is for when the first's workspace is refused.
std::vector<Walk> best_walks(const RowShape& shape, const cuda::Properties& device) {
  const Spread spread(shape, device);
  Walk walk = walk_for_many_rows(shape, device, shape.rereads_row());
  if (walk.kind == Walk::kStrided) return strided_walks(shape, device, spread, walk);
  if (shape.classes_middle) return {walk};
  const bool fills = spread.threads <= 64 || (shape.has_gradient && spread.to_fill <= 256);
  if (walk.kind == Walk::kNarrow && fills) {
    if (walk.lanes > 2 && shape.has_costly_merge &&
        (shape.is_paired() || !shape.has_gradient || shape.is_compute_bound)) {
      const int64_t lane_bytes = 2 * tuning_for(device).narrow.lane_bytes;
      walk.lanes = power_of_two_at_least(ceil_div(shape.row_bytes(), lane_bytes), 2, 32);
    }
    walk.lanes = power_of_two_at_least(spread.threads, walk.lanes, 32);
    return {walk};
  }
  if (walk.kind == Walk::kShard) {
    walk.lanes = spread.block_threads(walk.lanes);
    if (!wants_records(shape, device, spread, 1)) return {walk};
    return {{Walk::kShard, 256, kSplitSlices[0], walk.async}, walk};
  }
  walk = wide_walk(shape, device, spread, walk);
  if (!wants_records(shape, device, spread, walk.slices)) return {walk};
  const int slices = spread.blocks() >= kSplitSlices[1] / 2 ? kSplitSlices[1] : kSplitSlices[0];
  return {{Walk::kSplit, 256, slices, walk.async}, walk};
}

}  // namespace

std::span<const Walk> all_walks() {
  static constexpr auto kWalks = [] {
    std::array<Walk, 59> all{};
    size_t count = 0;
    const auto add = [&](const Walk& walk) { all.at(count++) = walk; };
    for (const bool async : {false, true}) {
      for (const int threads : {256, 128, 64, 32}) {
        add({Walk::kWide, threads, 1, async});
        add({Walk::kShard, threads, 1, async});
      }
      for (const int lanes : {32, 16, 8, 4, 2, 1}) add({Walk::kNarrow, lanes, 1, async});
      for (const int slices : kSplitSlices) add({Walk::kSplit, 256, slices, async});
      add({Walk::kShard, 256, kSplitSlices[0], async});
    }
    for (const int blocks : kClusterSizes) {
      if (blocks > 1) add({Walk::kWide, 256, blocks});
    }
    for (const int lanes : {1, 2, 4, 8, 32}) add({Walk::kStrided, lanes});
    for (const int lanes : {1, 2, 4}) {
      for (const int blocks : kStridedClusterSizes) add({Walk::kStrided, lanes, blocks});
    }
    for (const int lanes : {1, 8}) add({.kind = Walk::kStrided, .lanes = lanes, .splits = true});
    return all;
  }();
  static_assert(kWalks.back() != Walk{});
  return kWalks;
}

bool applies(const RowShape& shape, const Walk& walk) {
  if (shape.is_sharded != (walk.kind == Walk::kShard)) return false;
  if (shape.has_only_wide_walk) return walk.kind == Walk::kWide;
  return shape.has_every_walk || walk.kind == Walk::kNarrow || walk.kind == Walk::kWide;
}

std::vector<Walk> ranked_walks(const RowShape& shape, const cuda::Properties& device,
                               bool batch_invariant) {
  std::vector<Walk> walks = batch_invariant ? std::vector{walk_for_many_rows(shape, device, true)}
                                            : best_walks(shape, device);
  const auto best = std::ssize(walks);
  walks.reserve(all_walks().size());
  for (const Walk& walk : all_walks()) {
    const bool listed = std::count(walks.begin(), walks.begin() + best, walk) != 0;
    if (!listed && applies(shape, walk)) walks.push_back(walk);
  }
  return walks;
}

const char* decline_reason(const RowShape& shape, const cuda::Properties& device, const Walk& walk,
                           bool batch_invariant) {
  if (walk.kind == Walk::kStrided) {
    if (!shape.classes_middle) return "it needs the layout classes middle";
    if (most_strided_totals(shape, walk) > kMostBlocks) return "too many rows for its grid";
  } else if (shape.classes_middle && !walk.is_thread_per_row()) {
    return "it needs the layout classes last";
  } else if (!walk.async && !device.from_hopper()) {
    return "bulk copies need sm_90";
  } else if (walk.kind == Walk::kNarrow) {
    if (const char* limit = narrow_limit(shape, device, walk)) return limit;
  } else if (shape.all_rows() > kMostBlocks / walk.slices) {
    return "too many rows for its grid";
  }
  if (walk.cluster_blocks() > device.max_cluster_blocks)
    return "the GPU has no clusters of this size";
  return batch_invariant && !is_batch_invariant(shape, device, walk)
             ? "batch_invariant needs another order of summation"
             : nullptr;
}

bool is_batch_invariant(const RowShape& shape, const cuda::Properties& device, const Walk& walk) {
  Walk invariant = walk_for_many_rows(shape, device, true);
  invariant.async = walk.async;  // how the bytes arrive does not matter
  return walk == invariant;
}

std::string walk_name(const Walk& walk) {
  const char* suffix = walk.async ? "_async" : "";
  switch (walk.kind) {
    case Walk::kNarrow: return text("narrow_g{}{}", walk.lanes, suffix);
    case Walk::kWide: return text("wide_t{}_c{}{}", walk.lanes, walk.slices, suffix);
    case Walk::kSplit: return text("split_t{}_s{}{}", walk.lanes, walk.slices, suffix);
    case Walk::kShard: return text("shard_t{}_s{}{}", walk.lanes, walk.slices, suffix);
    default:
      if (walk.splits) return text("strided_g{}_split", walk.lanes);
      return walk.slices == 1 ? text("strided_g{}", walk.lanes)
                              : text("strided_g{}_c{}", walk.lanes, walk.slices);
  }
}

}  // namespace lossrt::plans::rows
