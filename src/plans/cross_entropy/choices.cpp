// The list of walks and the selection tables. Timings are from an H100.
#include "plans/cross_entropy/choices.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "plans/choose.h"
#include "plans/cross_entropy/schedule.h"

#include "plans/reduction.h"

namespace lossrt::plans::cross_entropy {
namespace {

using namespace kernels::cross_entropy;

constexpr int64_t kKiB = 1024;

#define LOSSRT_LIST(name, features) KernelVariant{#name, features},
constexpr std::array kVariants{LOSSRT_BASE_VARIANTS(LOSSRT_LIST) LOSSRT_LABEL_VARIANTS(LOSSRT_LIST)
                                   LOSSRT_VOCABULARY_VARIANTS(LOSSRT_LIST)};
constexpr size_t kBaseVariants = std::array{LOSSRT_BASE_VARIANTS(LOSSRT_LIST)}.size();
constexpr size_t kLabelVariants = std::array{LOSSRT_LABEL_VARIANTS(LOSSRT_LIST)}.size();
#undef LOSSRT_LIST
constexpr KernelVariant kGeneralVariant = kVariants[1];

// The other sizes fit a GPU's groups of multiprocessors badly: 5 loses 1% and 12 loses 16% to 6.
constexpr std::array kClusterSizes{1, 2, 3, 4, 6, 8, 16};
constexpr std::array kSplitSlices{16, 128};

const std::vector<Walk>& gpu_walks() {
  static const auto* const walks = [] {
    auto* all = new std::vector<Walk>;  // outlives static destructors
    for (const bool async : {false, true}) {
      for (const int threads : {256, 128, 64, 32}) all->push_back({Walk::kWide, threads, 1, async});
      for (const int lanes : {32, 16, 8, 4, 2, 1}) all->push_back({Walk::kNarrow, lanes, 1, async});
      for (const int slices : kSplitSlices) all->push_back({Walk::kSplit, 256, slices, async});
    }
    for (const int blocks : kClusterSizes) {
      if (blocks > 1) all->push_back({Walk::kWide, 256, blocks});
    }
    for (const int lanes : {1, 8, 32}) all->push_back({Walk::kStrided, lanes});
    return all;
  }();
  return *walks;
}

std::span<const KernelVariant> variants_of(const Walk& walk, int32_t dtype) {
  const std::span all(kVariants);
  if (dtype == LOSSRT_DTYPE_F64 || walk.kind == Walk::kStrided) return all.first(kBaseVariants);
  return all.first(walk.kind == Walk::kNarrow ? kBaseVariants + kLabelVariants : all.size());
}

// The walk's leanest precompiled variant that has the descriptor's features.
KernelVariant leanest_variant(const Desc& desc, const Walk& walk) {
  uint32_t features = features_of(desc);
  // These two only add outputs, so a variant may compute one of them unasked.
  if ((features & (kEntropy | kArgmax)) != 0) features |= kEntropy | kArgmax;
  const auto variants = variants_of(walk, desc.dtype);
  const auto found = std::ranges::find(variants, features, &KernelVariant::features);
  return found != variants.end() ? *found : kGeneralVariant;
}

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
bool suits_one_thread(const Desc& desc) {
  const int64_t bytes = staged_row_bytes(desc);
  if (desc.layout == LOSSRT_LAYOUT_CLASSES_MIDDLE) return bytes <= 160;
  return bytes <= 96 || (bytes <= 272 && bytes % 32 != 0 && desc.classes <= kMostSoloClasses);
}

// The best walk when there are rows enough to fill the GPU. It depends only on the size of a row.
Walk walk_for_many_rows(const Desc& desc, const cuda::Properties& device, bool keeps_row) {
  // Half as much for each thread costs 5% to 9% in overhead, and twice as much loses occupancy.
  // An eighth over the power of two keeps odd neighbours, such as 257 classes, in their class.
  constexpr int64_t kNarrowLaneBytes = 144;
  constexpr int64_t kWideThreadBytes = 288;
  constexpr int64_t kLongestNarrowRow = 6 * kKiB;

  const bool async = !device.from_hopper();
  const int64_t bytes = staged_row_bytes(desc);
  if (suits_one_thread(desc)) return {Walk::kNarrow, 1, 1, async};
  if (desc.layout == LOSSRT_LAYOUT_CLASSES_MIDDLE)
    return {Walk::kStrided, desc.classes <= 1024 ? 1 : 8};
  if (bytes <= kLongestNarrowRow) {
    return {Walk::kNarrow, power_of_two_at_least(ceil_div(bytes, kNarrowLaneBytes), 2, 32), 1,
            async};
  }
  const int blocks =
      keeps_row ? cluster_of(ceil_div(bytes, resident_slice_bytes(device)), device) : 1;
  const int threads = power_of_two_at_least(ceil_div(bytes, kWideThreadBytes), 32, 256);
  return {Walk::kWide, blocks > 1 ? 256 : threads, blocks, async};
}

// Slices enough that the last, ragged wave of blocks is a small part of the whole: 1.5% at 4096
// rows of 300 KB.
int64_t slices_for_balance(const Desc& desc, const cuda::Properties& device, int64_t rows) {
  constexpr int64_t kLeastSliceBytes = 90 * kKiB;
  const int64_t blocks = int64_t{device.multiprocessors} * (is_heavy(desc) ? 12 : 100);
  return std::min(ceil_div(blocks, rows), staged_row_bytes(desc) / kLeastSliceBytes);
}

// With few rows, more threads and blocks for each. A second walk is for when the first's workspace
// is refused.
std::vector<Walk> best_walks(const Desc& desc, const cuda::Properties& device) {
  Walk walk = walk_for_many_rows(desc, device, has_gradient(desc));
  const int64_t rows = std::max<int64_t>(desc.batches * desc.rows, 1);
  const int64_t bytes = staged_row_bytes(desc);
  // Threads for each row that would fill the GPU, and that the row has two vectors each for.
  const int64_t to_fill = ceil_div<int64_t>(int64_t{device.multiprocessors} * 1024, rows);
  const int64_t threads = std::min(to_fill, ceil_div<int64_t>(bytes, 32));

  if (desc.layout == LOSSRT_LAYOUT_CLASSES_MIDDLE) {
    if (walk.kind == Walk::kNarrow) return {walk};
    // Lanes also have to share rows when a batch has too few to keep a block busy.
    const int64_t lanes =
        std::min(std::max(to_fill, 256 / std::max<int64_t>(desc.rows, 1)), desc.classes / 8);
    walk.lanes = lanes < 8 ? 1 : 8;
    if (lanes >= 32) walk.lanes = 32;
    return {walk};
  }
  if (walk.kind == Walk::kNarrow && (threads <= 64 || to_fill <= 256)) {
    walk.lanes = power_of_two_at_least(threads, walk.lanes, 32);
    return {walk};
  }

  const int64_t blocks = threads / 256;
  walk.kind = Walk::kWide;
  walk.slices = cluster_of(
      std::max({int64_t{walk.slices}, blocks, slices_for_balance(desc, device, rows)}), device);
  walk.lanes =
      walk.slices > 1 ? 256 : power_of_two_at_least(threads, std::max(walk.lanes, 32), 256);
  // A second launch pays when even the largest cluster leaves most of the GPU idle for long.
  if (blocks < 4 * int64_t{walk.slices} || bytes < 64 * kKiB * walk.slices) return {walk};
  const int slices = blocks >= kSplitSlices[1] / 2 ? kSplitSlices[1] : kSplitSlices[0];
  return {{Walk::kSplit, 256, slices, walk.async}, walk};
}

std::string walk_name(const Walk& walk) {
  const char* suffix = walk.async ? "_async" : "";
  switch (walk.kind) {
    case Walk::kNarrow: return text("narrow_g{}{}", walk.lanes, suffix);
    case Walk::kWide: return text("wide_t{}_c{}{}", walk.lanes, walk.slices, suffix);
    case Walk::kSplit: return text("split_t{}_s{}{}", walk.lanes, walk.slices, suffix);
    case Walk::kStrided: return text("strided_g{}", walk.lanes);
    default: return "host";
  }
}

}  // namespace

std::vector<Choice> ranked_choices(const Desc& desc, const cuda::Properties& device,
                                   bool batch_invariant) {
  if (device.is_host()) return {{kGeneralVariant, {}}};
  std::vector<Walk> walks = batch_invariant ? std::vector{walk_for_many_rows(desc, device, true)}
                                            : best_walks(desc, device);
  const auto best = std::ssize(walks);
  walks.reserve(gpu_walks().size());
  for (const Walk& walk : gpu_walks()) {
    if (std::count(walks.begin(), walks.begin() + best, walk) == 0) walks.push_back(walk);
  }

  std::vector<Choice> choices;
  choices.reserve(2 * walks.size());
  for (const Walk& walk : walks) choices.push_back({leanest_variant(desc, walk), walk});
  for (size_t i = 0; i < walks.size(); ++i) {
    if (choices[i].variant.features != kGeneral) choices.push_back({kGeneralVariant, walks[i]});
  }
  return choices;
}

const char* decline_reason(const Desc& desc, const cuda::Properties& device, const Walk& walk) {
  if (walk.kind == Walk::kHost) return nullptr;
  const bool middle = desc.layout == LOSSRT_LAYOUT_CLASSES_MIDDLE;
  if (walk.kind == Walk::kStrided) return middle ? nullptr : "it needs the layout classes middle";
  if (middle && !(walk.kind == Walk::kNarrow && walk.lanes == 1))
    return "it needs the layout classes last";
  if (!walk.async && !device.from_hopper()) return "bulk copies need sm_90";
  if (walk.kind == Walk::kWide && walk.slices > device.max_cluster_blocks) {
    return "the GPU has no clusters of this size";
  }
  return schedule_limit(desc, device, walk);
}

bool is_batch_invariant(const Desc& desc, const cuda::Properties& device, const Walk& walk) {
  if (walk.kind == Walk::kHost) return true;
  Walk invariant = walk_for_many_rows(desc, device, true);
  invariant.async = walk.async;  // how the bytes arrive does not matter
  return walk == invariant;
}

std::string sku_name(const Desc& desc, const Choice& choice) {
  return text("cross_entropy.{}.{}.{}.{}.v1", pass_name(desc.pass), dtype_name(desc.dtype),
              choice.variant.name, walk_name(choice.walk));
}

bool is_sku(std::string_view name) {
  const auto is = [&](const Choice& choice) {
    return names_some_pass_and_dtype(name, default_desc(), [&](const Desc& desc) {
      const auto built = variants_of(choice.walk, desc.dtype);
      return std::ranges::count(built, choice.variant.name, &KernelVariant::name) != 0
                 ? sku_name(desc, choice)
                 : "?";
    });
  };
  return is({kGeneralVariant, {}}) || std::ranges::any_of(gpu_walks(), [&](const Walk& walk) {
           return std::ranges::any_of(kVariants,
                                      [&](const auto& variant) { return is({variant, walk}); });
         });
}

}  // namespace lossrt::plans::cross_entropy
