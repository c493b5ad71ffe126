// The precompiled variants of each walk, and the names of SKUs.
#include "plans/cross_entropy/choices.h"

#include <algorithm>
#include <array>
#include <span>

#include "kernels/cross_entropy/variant.h"
#include "plans/choose.h"
#include "plans/reduction.h"

namespace lossrt::plans::cross_entropy {
namespace {

using namespace kernels::cross_entropy;
using walks::Walk;

#define LOSSRT_LIST(name, features) KernelVariant{#name, features},
constexpr std::array kBase{LOSSRT_BASE_VARIANTS(LOSSRT_LIST)};
constexpr std::array kNarrow{LOSSRT_BASE_VARIANTS(LOSSRT_LIST) LOSSRT_NARROW_VARIANTS(LOSSRT_LIST)};
constexpr std::array kWide{LOSSRT_BASE_VARIANTS(LOSSRT_LIST) LOSSRT_WIDE_VARIANTS(LOSSRT_LIST)};
constexpr std::array kSplit{LOSSRT_BASE_VARIANTS(LOSSRT_LIST) LOSSRT_SPLIT_VARIANTS(LOSSRT_LIST)};
#undef LOSSRT_LIST
constexpr KernelVariant kGeneralVariant = kBase[1];

std::span<const KernelVariant> variants_of(const Walk& walk, int32_t dtype) {
  if (walk.kind == Walk::kHost) return {&kGeneralVariant, 1};
  if (dtype == LOSSRT_DTYPE_F64 || walk.kind == Walk::kStrided) return kBase;
  if (walk.kind == Walk::kNarrow) return kNarrow;
  if (walk.kind == Walk::kWide) return kWide;
  return kSplit;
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

}  // namespace

walks::Job job_of(const Desc& desc) {
  walks::Job job{
      .batches = desc.batches,
      .rows = desc.rows,
      .classes = desc.classes,
      .element_bytes = element_bytes(desc.dtype),
      .index_bytes = is_soft(desc) ? 0 : target_bytes(desc),
      .classes_middle = desc.layout == LOSSRT_LAYOUT_CLASSES_MIDDLE,
      .has_gradient = has_gradient(desc),
      .has_scalar_loss = has_scalar_loss(desc),
      .counts_first = has_gradient(desc) && desc.reduction == LOSSRT_REDUCTION_MEAN &&
                      !desc.has_normalizer && !is_soft(desc),
      .is_heavy = is_heavy(element_bytes(desc.dtype), features_of(desc)),
      .rereads_freely = desc.softcap != 0,
      .is_plain = features_of(desc) == 0,
      .has_every_walk = true,
      .is_sharded = desc.shards != 0,
  };
  // The scratch has one size in all variants of one arithmetic type.
  if (desc.dtype == LOSSRT_DTYPE_F64) {
    job.size_scratch<Variant<double, kGeneral>>();
  } else {
    job.size_scratch<Variant<float, kGeneral>>();
  }
  return job;
}

std::vector<Choice> ranked_choices(const Desc& desc, const cuda::Properties& device,
                                   const lossrt_preference& preference) {
  const walks::Job job = job_of(desc);
  const bool thrifty = !walks::Schedule::is_ample(job, preference.max_workspace_bytes);
  const std::vector<Walk> ranked = ranked_walks(job, device, preference.batch_invariant != 0);
  std::vector<Choice> choices;
  choices.reserve(2 * ranked.size());
  for (const Walk& walk : ranked) choices.push_back({leanest_variant(desc, walk), walk, thrifty});
  for (size_t i = 0; i < ranked.size(); ++i) {
    if (choices[i].variant.features != kGeneral) {
      choices.push_back({kGeneralVariant, ranked[i], thrifty});
    }
  }
  return choices;
}

std::string sku_name(const Desc& desc, const Choice& choice) {
  return text("cross_entropy.{}.{}.{}.{}.v1", pass_name(desc.pass), dtype_name(desc.dtype),
              choice.variant.name, walk_name(choice.walk));
}

bool is_sku(std::string_view name) {
  return std::ranges::any_of(walks::all_walks(), [&](const Walk& walk) {
    return std::ranges::any_of(kWide, [&](const KernelVariant& variant) {
      return names_some_pass_and_dtype(name, default_desc(), [&](const Desc& desc) {
        const auto built = variants_of(walk, desc.dtype);
        const bool exists = std::ranges::count(built, variant.name, &KernelVariant::name) != 0;
        return exists ? sku_name(desc, {variant, walk}) : "?";
      });
    });
  });
}

}  // namespace lossrt::plans::cross_entropy
