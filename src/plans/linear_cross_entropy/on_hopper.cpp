// What our own products serve, their SKUs, and their guarantee.
#include "plans/linear_cross_entropy/on_hopper.h"

#include "cuda/built.h"
#include "plans/linear/chunk_search.h"
#include "plans/linear/hopper_search.h"

namespace lossrt::plans::linear_cross_entropy {
namespace {

using namespace kernels::hopper;
using Desc = OnHopper::Desc;

constexpr std::string_view kVariant = "hopper";

// The policy `top` needs the relative accuracy that plain records have only beside a target.
bool is_plain(const Desc& desc) {
  return cross_entropy::features_of(desc) == 0 && desc.invalid_target != LOSSRT_INVALID_TARGET_TOP;
}

linear::Layer layer_of(const Desc& desc) {
  linear::Layer layer = LinearCrossEntropy::layer_of(desc);
  layer.skips_rows = true;
  layer.record_bytes = is_plain(desc) ? sizeof(TileRecord<Plain>) : sizeof(TileRecord<General>);
  return layer;
}

const char* why_unserved(const Request<Desc>& request) {
  constexpr std::array kBuilt{LOSSRT_ARCHITECTURES};
  // So that the kernels can count elements along an axis, and rows of tiles, in 32 bits.
  constexpr int64_t kMostExtent = int64_t{1} << 30;
  constexpr int64_t kMostElements = int64_t{1} << 38;
  const Desc& desc = request.desc;
  if (request.device.architecture != 90 || request.device.max_cluster_blocks < kClusterBlocks) {
    return "it needs an sm_90 GPU";
  }
  if (std::ranges::count(kBuilt, 90) == 0) return "this build has no code for sm_90";
  if (desc.dtype != LOSSRT_DTYPE_BF16) return "it takes only bf16";
  if (desc.shards != 0) return "it takes no shards";
  if (request.preference.batch_invariant && has_gradient(desc)) {
    return "batch_invariant is 1, which only its forward pass is";
  }
  if (std::max({desc.rows, desc.classes, desc.features}) > kMostExtent ||
      std::max({(desc.rows + kTileSide) * (desc.classes + kTileSide), desc.rows * desc.features,
                desc.classes * desc.features}) > kMostElements) {
    return "the problem has too many tiles";
  }
  return nullptr;
}

}  // namespace

std::vector<OnHopper::Choice> OnHopper::ranked(const Request<Desc>& request) {
  const Desc& desc = request.desc;
  if (request.pinned != nullptr) {
    const std::optional<Choice> pinned = linear::parse_chunking(request.pinned->walk);
    return pinned && has_sku(*request.pinned) ? std::vector{*pinned} : std::vector<Choice>{};
  }
  // The kernels would have to copy such a weight by elements.
  const int64_t stride = desc.weight_row_stride != 0 ? desc.weight_row_stride : desc.features;
  const bool is_slow = stride % kernels::kVectorElements<kernels::bf16> != 0;
  if (why_unserved(request) != nullptr || (is_slow && !request.preference.batch_invariant))
    return {};
  return ranked_hopper_chunkings(layer_of(desc), request.device,
                                 request.preference.max_workspace_bytes);
}

const char* OnHopper::declines(const Request<Desc>& request, const Choice& choice) {
  const char* const reason = why_unserved(request);
  return reason != nullptr ? reason : decline_reason(layer_of(request.desc), choice);
}

Sku OnHopper::sku(const Desc& desc, const Choice& choice) {
  return {kName, desc.pass, desc.dtype, kVariant, name_of(choice), kVersion};
}

bool OnHopper::has_sku(const Sku& sku) {
  return sku.loss == kName && sku.dtype == LOSSRT_DTYPE_BF16 && sku.variant == kVariant &&
         sku.version <= kVersion && linear::parse_chunking(sku.walk);
}

OnHopper::OnHopper(const Request<Desc>& request, const Choice& choice)
    : desc_(request.desc), layer_(layer_of(desc_)), tiling_(layer_, request.device, choice) {}

Needs OnHopper::needs() const { return {tiling_.workspace_bytes, kClusterBlocks}; }

// docs/linear.md derives it.
lossrt_guarantee OnHopper::guarantee() const {
  constexpr int kMerges = 16;
  lossrt_guarantee guarantee =
      LinearCrossEntropy::guarantee_of(desc_, LOSSRT_DTYPE_F32, kMerges, tiling_.rows.count());
  guarantee.batch_invariant = !layer_.has_gradient();
  const double rounding = unit_roundoff(layer_.dtype);
  guarantee.gradient_relative += 2 * rounding * (1 + rounding);
  guarantee.gradient_underflow = 0x1p-60;
  if (desc_.label_smoothing != 0) {
    const double share = desc_.label_smoothing / static_cast<double>(desc_.classes);
    guarantee.gradient_cancellation += 2 * rounding * (desc_.has_class_weights ? 1 : share);
  }
  if (desc_.has_entropy) guarantee.gradient_cancellation += 8 * rounding;
  return guarantee;
}

void OnHopper::load(Loader& loader) {
  const auto load_kernel = [&](LoadedKernel& kernel, std::string_view name) {
    loader.load(kernel, {"hopper_linear", name}, layer_.dtype);
  };
  load_kernel(gather_, "gather");
  load_kernel(recall_, "recall");
  load_kernel(logits_, is_plain(desc_) ? "logits_plain" : "logits_general");
  load_kernel(score_, is_plain(desc_) ? "score_plain" : "score_general");
  load_kernel(hidden_gradient_, "hidden_gradient");
  load_kernel(weight_gradient_, "weight_gradient");
  row_code_.load(loader, layer_);
  tiling_.per_row.summation.load(loader, layer_.dtype);
}

}  // namespace lossrt::plans::linear_cross_entropy
