// The list of walks and the selection tables. Timings are from an H100.
#include "plans/cross_entropy/choices.h"

#include <algorithm>
#include <array>
#include <bit>

#include "plans/choose.h"
#include "plans/cross_entropy/schedule.h"
#include "plans/knob.h"
#include "plans/reduction.h"

namespace lossrt::plans::cross_entropy {
namespace {

using namespace kernels::cross_entropy;

constexpr int64_t kKiB = 1024;

#define LOSSRT_LIST(name, features) KernelVariant{#name, features},
constexpr std::array kBaseVariants{LOSSRT_CROSS_ENTROPY_BASE_VARIANTS(LOSSRT_LIST)};
constexpr std::array kTunedVariants{LOSSRT_CROSS_ENTROPY_TUNED_VARIANTS(LOSSRT_LIST)};
#undef LOSSRT_LIST
constexpr KernelVariant kPlainVariant = kBaseVariants[0];
constexpr KernelVariant kGeneralVariant = kBaseVariants[1];

constexpr std::array kClusterSizes{1, 2, 3, 4, 5, 6, 8, 12, 16};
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
    if (knob("K_MORE", 0))
      for (const int blocks : {2, 4, 8, 16}) all->push_back({Walk::kWide, 128, blocks});
    for (const int lanes : {1, 8, 32}) all->push_back({Walk::kStrided, lanes});
    return all;
  }();
  return *walks;
}

// The leanest precompiled variant that has the descriptor's features.
KernelVariant own_variant(const Desc& desc) {
  const uint32_t features = features_of(desc);
  if (features == 0) return kPlainVariant;
  if (desc.dtype == LOSSRT_DTYPE_F64) return kGeneralVariant;
  // These two only add outputs, so a variant may compute them unasked.
  const uint32_t harmless = (features & (kEntropy | kArgmax)) != 0 ? kEntropy | kArgmax : 0;
  for (const KernelVariant& variant : kTunedVariants) {
    if (variant.features == (features | harmless)) return variant;
  }
  return kGeneralVariant;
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

// The best walk when there are rows enough to fill the GPU. It depends only on the size of a row.
Walk walk_for_many_rows(const Desc& desc, const cuda::Properties& device, bool keeps_row) {
  if (desc.layout == LOSSRT_LAYOUT_CLASSES_MIDDLE)
    return {Walk::kStrided, desc.classes <= 1024 ? 1 : 8};

  const bool async = !device.from_hopper();
  const int64_t bytes = staged_row_bytes(desc);
  if (bytes <= knob("K_NARROW_MAX", 4 * kKiB + 64)) {
    return {Walk::kNarrow,
            power_of_two_at_least(ceil_div<int64_t>(bytes, knob("K_LANE_BYTES", 144)), 1, 32), 1,
            async};
  }
  const int threads =
      power_of_two_at_least(ceil_div<int64_t>(bytes, knob("K_THREAD_BYTES", 288)), 32, 256);
  const int blocks =
      keeps_row ? cluster_of(ceil_div(bytes, resident_slice_bytes(device)), device) : 1;
  return {Walk::kWide, blocks > 1 ? 256 : threads, blocks, async};
}

// With few rows, more threads and blocks for each.
std::vector<Walk> best_walks(const Desc& desc, const cuda::Properties& device) {
  Walk walk = walk_for_many_rows(desc, device, has_gradient(desc));
  const int64_t rows = std::max<int64_t>(desc.batches * desc.rows, 1);
  // Threads for each row that would fill the GPU, and that the row has work for.
  const int64_t to_fill = ceil_div<int64_t>(int64_t{device.multiprocessors} * 1024, rows);
  const int64_t with_work = ceil_div<int64_t>(staged_row_bytes(desc), 32);
  const int64_t threads = std::min(to_fill, with_work);

  if (walk.kind == Walk::kStrided) {
    const int64_t lanes = std::min(to_fill * 2, desc.classes / 16);
    const int idle_lanes =
        desc.rows < 32 ? static_cast<int>(std::min<int64_t>(32, desc.classes / 8)) : 1;
    walk.lanes = std::max<int64_t>(lanes, idle_lanes) >= 32
                     ? 32
                     : (std::max<int64_t>(lanes, idle_lanes) >= 8 ? 8 : 1);
    return {walk};
  }
  if (walk.kind == Walk::kNarrow && threads <= 32) {
    walk.lanes = power_of_two_at_least(threads, walk.lanes, 32);
    return {walk};
  }
  if (walk.kind == Walk::kNarrow && with_work <= 64) return {{Walk::kNarrow, 32, 1, walk.async}};

  walk.kind = Walk::kWide;
  walk.lanes = power_of_two_at_least(threads, std::max(walk.lanes, 32), 256);
  const int64_t blocks = threads / 256;
  walk.slices = cluster_of(std::max<int64_t>(walk.slices, blocks), device);
  if (blocks < 4 * walk.slices || staged_row_bytes(desc) < walk.slices * 64 * kKiB) return {walk};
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
  const KernelVariant own = own_variant(desc);
  for (const Walk& walk : walks) choices.push_back({own, walk});
  if (own.features != kGeneral) {
    for (const Walk& walk : walks) choices.push_back({kGeneralVariant, walk});
  }
  return choices;
}

const char* decline_reason(const Desc& desc, const cuda::Properties& device, const Walk& walk) {
  if (walk.kind == Walk::kHost) return nullptr;
  const bool middle = desc.layout == LOSSRT_LAYOUT_CLASSES_MIDDLE;
  if (walk.kind == Walk::kStrided) return middle ? nullptr : "it needs the layout classes middle";
  if (middle) return "it needs the layout classes last";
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
  const auto is = [&](const Choice& choice, bool in_f64) {
    return names_some_pass_and_dtype(name, default_desc(), [&](const Desc& desc) {
      return in_f64 || desc.dtype != LOSSRT_DTYPE_F64 ? sku_name(desc, choice) : "?";
    });
  };
  return is({kGeneralVariant, {}}, true) || std::ranges::any_of(gpu_walks(), [&](const Walk& walk) {
           return std::ranges::any_of(kBaseVariants, [&](auto v) { return is({v, walk}, true); }) ||
                  std::ranges::any_of(kTunedVariants, [&](auto v) { return is({v, walk}, false); });
         });
}

}  // namespace lossrt::plans::cross_entropy
