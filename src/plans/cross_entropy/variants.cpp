// The precompiled variants of each walk.
#include "plans/cross_entropy/variants.h"

#include <array>
#include <span>

#include "host/in_place.h"
#include "host/rows.h"
#include "kernels/losses/cross_entropy/variant.h"

namespace lossrt::plans::cross_entropy {
namespace {

using namespace kernels::cross_entropy;
using rows::Walk;

static_assert(sizeof(kernels::rows::Record<Variant<float, 0>>) == record_bytes(LOSSRT_DTYPE_F32));
static_assert(sizeof(kernels::rows::Record<Variant<double, 0>>) == record_bytes(LOSSRT_DTYPE_F64));

struct Precompiled {
  std::string_view name;
  uint32_t features = 0;
};

#define LOSSRT_LIST(name, features) Precompiled{#name, features},
constexpr std::array kBase{LOSSRT_BASE_VARIANTS(LOSSRT_LIST)};
constexpr std::array kNarrow{LOSSRT_BASE_VARIANTS(LOSSRT_LIST) LOSSRT_NARROW_VARIANTS(LOSSRT_LIST)};
constexpr std::array kWide{LOSSRT_BASE_VARIANTS(LOSSRT_LIST) LOSSRT_WIDE_VARIANTS(LOSSRT_LIST)};
constexpr std::array kSplit{LOSSRT_BASE_VARIANTS(LOSSRT_LIST) LOSSRT_SPLIT_VARIANTS(LOSSRT_LIST)};
#undef LOSSRT_LIST

std::span<const Precompiled> variants_of(const Walk& walk, int32_t dtype) {
  if (dtype == LOSSRT_DTYPE_F64 || walk.kind == Walk::kStrided) return kBase;
  if (walk.kind == Walk::kNarrow) return kNarrow;
  if (walk.kind == Walk::kWide) return kWide;
  return kSplit;
}

std::string_view module_of(const Walk& walk) {
  if (walk.is_thread_per_row()) return "cross_entropy_thread_per_row";
  if (walk.kind == Walk::kNarrow) return "cross_entropy_lanes_per_row";
  if (walk.kind == Walk::kWide) return "cross_entropy_wide";
  return walk.kind == Walk::kStrided ? "cross_entropy_strided" : "cross_entropy_split";
}

}  // namespace

rows::RowShape shape_of_kernel(uint32_t features, int32_t dtype) {
  rows::RowShape shape{
      .element_bytes = element_bytes(dtype),
      .is_compute_bound = is_compute_bound(element_bytes(dtype), features),
      .rereads_freely = (features & kSoftcap) != 0,
      .has_costly_merge = features != 0,
      .has_every_walk = true,
      .record_bytes = record_bytes(dtype),
      .sum_bytes = features == 0 ? 2 * element_bytes(real_dtype(dtype)) : record_bytes(dtype),
  };
  // The scratch has one size in all variants of one arithmetic type.
  dtype == LOSSRT_DTYPE_F64 ? shape.size_scratch<Variant<double, kGeneral>>()
                            : shape.size_scratch<Variant<float, kGeneral>>();
  return shape;
}

rows::WalkKernel kernel_for(uint32_t features, int32_t dtype, const Walk& walk) {
  if ((features & kMoments) != 0) return {"moments", {module_of(walk), "moments"}};
  // These two only add outputs, so a variant may compute one of them unasked.
  if ((features & (kEntropy | kArgmax)) != 0) features |= kEntropy | kArgmax;
  const auto variants = variants_of(walk, dtype);
  const auto found = std::ranges::find(variants, features, &Precompiled::features);
  const std::string_view name = found != variants.end() ? found->name : "general";
  return {name, {module_of(walk), name}};
}

bool has_variant(std::string_view name, int32_t dtype, const Walk& walk) {
  return std::ranges::count(variants_of(walk, dtype), name, &Precompiled::name) != 0;
}

kernels::Total score_on_host(const host::Cpu& cpu, int32_t dtype, const RowRun& run) {
  return kernels::with_element_type(static_cast<kernels::Dtype>(dtype), [&]<class T>(T) {
    using V = Variant<T, kEverything>;
    if (run.leaves_records) {
      host::leave_records<V>(cpu, run.params, run.exchange);
      return kernels::Total{};
    }
    host::zero_region<T>(cpu.threads, run.padding);
    if (run.params.features == 0)
      return host::score_rows<Variant<T, 0>>(cpu, run.params, run.exchange);
    return host::score_rows<V>(cpu, run.params, run.exchange);
  });
}

}  // namespace lossrt::plans::cross_entropy
