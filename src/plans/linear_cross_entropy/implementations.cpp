// The SKUs and the guarantee of a linear cross entropy, and the start of its runs.
#include "plans/linear_cross_entropy/implementations.h"

#include "plans/linear/chunk_search.h"
#include "plans/linear/stored_logits.h"
#include "plans/linear_cross_entropy/chunk_loss.h"

namespace lossrt::plans::linear_cross_entropy {
namespace {

template <linear::Products P, class Score>
void run_chunks(linear::Call& call, const P& products, const cross_entropy::Params& whole,
                int64_t shards, Score score) {
  using Loss = ChunkCrossEntropy<Score>;
  const Loss loss{call, params_for(call, whole), shards, score};
  run_schedule(call, linear::StoredLogits<Loss, P>{call, loss, products}, products);
}

}  // namespace

std::vector<Chunked::Choice> Chunked::ranked(const Request<Desc>& request) {
  if (request.preference.batch_invariant) {
    // Selection asks this implementation last, so it says why none serves.
    if (!OnHopper::ranked(request).empty()) return {};
    fail(LOSSRT_STATUS_PREFERENCE_UNMET,
         "batch_invariant is 1; only an unsharded forward pass in bf16 on sm_90 has products whose "
         "order of sums does not depend on the rows");
  }
  if (request.pinned == nullptr) {
    return ranked_chunkings(LinearCrossEntropy::layer_of(request.desc), request.device,
                            request.preference.max_workspace_bytes);
  }
  // There are too many sizes to list, so a pinned name is parsed.
  const std::optional<Choice> pinned = linear::parse_chunking(request.pinned->walk);
  return pinned ? std::vector{*pinned} : std::vector<Choice>{};
}

const char* Chunked::declines(const Request<Desc>& request, const Choice& choice) {
  return decline_reason(LinearCrossEntropy::layer_of(request.desc), choice);
}

Sku Chunked::sku(const Desc& desc, const Choice& choice) {
  const bool plain = value_dtype(desc.logits_type, desc.dtype) == desc.dtype;
  return {kName, desc.pass, desc.dtype, plain ? "plain" : "real_logits", name_of(choice), kVersion};
}

bool Chunked::has_sku(const Sku& sku) {
  const bool has_variant = sku.variant == "plain" ||
                           (sku.variant == "real_logits" && real_dtype(sku.dtype) != sku.dtype);
  return sku.loss == kName && has_variant && sku.version <= kVersion &&
         linear::parse_chunking(sku.walk);
}

Chunked::Chunked(const Request<Desc>& request, const Choice& choice)
    : desc_(request.desc),
      layer_(LinearCrossEntropy::layer_of(desc_)),
      tiling_(layer_, request.device, choice) {}

Needs Chunked::needs() const {
  Needs needs{tiling_.workspace_bytes, cluster_blocks_};
  if (layer_.is_sharded) {
    needs.exchanges = tiling_.rows.count();
    needs.exchange_bytes = tiling_.exchange_bytes;
  }
  return needs;
}

// docs/linear.md derives it.
lossrt_guarantee Chunked::guarantee() const {
  lossrt_guarantee guarantee = LinearCrossEntropy::guarantee_of(
      desc_, layer_.logits_dtype, tiling_.classes.count() - 1, tiling_.rows.count());
  if (layer_.logits_dtype != layer_.dtype) {
    guarantee.gradient_relative += unit_roundoff(layer_.dtype);
    guarantee.gradient_absolute = base_guarantee(layer_.dtype).gradient_absolute;
  }
  return guarantee;
}

WithCublasLt::WithCublasLt(const Request<Desc>& request, const Choice& choice)
    : Chunked(request, choice), first_(walk_for(request.device, true)) {
  cluster_blocks_ = first_.around().walk.cluster_blocks();  // the others' walk has no clusters
  if (layer_.has_gradient() && tiling_.classes.count() > 1)
    others_ = walk_for(request.device, false);
}

// The best walk that needs no workspace.
WithCublasLt::Launches WithCublasLt::walk_for(const cuda::Properties& device,
                                              bool with_outputs) const {
  const uint32_t features = features_of_chunk(cross_entropy::features_of(desc_), with_outputs);
  rows::RowShape shape = cross_entropy::shape_of_kernel(features, layer_.logits_dtype);
  shape.rows = tiling_.rows.size;
  shape.classes = tiling_.classes.size;
  shape.index_bytes =
      layer_.skips_rows ? sizeof(int64_t) : element_bytes(cross_entropy::target_type(desc_));
  shape.has_gradient = layer_.has_gradient();
  shape.is_sharded = tiling_.has_two_steps;
  for (const rows::Walk& walk : ranked_walks(shape, device, false)) {
    if (decline_reason(shape, device, walk, false) != nullptr) continue;
    const Launches launches(shape, device, walk, true);
    if (launches.around().workspace_bytes == 0) return launches;
  }
  fail(LOSSRT_STATUS_INTERNAL_ERROR, "no walk takes {} x {} logits", shape.rows, shape.classes);
}

void WithCublasLt::load(Loader& loader) {
  const auto load_walk = [&](Launches& launches, bool with_outputs) {
    const uint32_t features = features_of_chunk(cross_entropy::features_of(desc_), with_outputs);
    const int32_t dtype = layer_.logits_dtype;
    launches.load(loader, cross_entropy::kernel_for(features, dtype, launches.around().walk).name,
                  dtype);
  };
  load_walk(first_, true);
  if (others_) load_walk(*others_, false);
  library_.emplace(loader.gpu());
  code_.load(loader, layer_);
  tiling_.per_row.summation.load(loader, layer_.dtype);
}

void WithCublasLt::run(const LinearCrossEntropy::Run& run, void* workspace, Queue& queue) const {
  linear::Call call(layer_, tiling_, run.layer, workspace);
  const linear::CublasLtProducts products{{call, code_, queue}, *library_, tiling_.for_products};
  run_chunks(call, products, run.loss, desc_.shards,
             [&](const cross_entropy::RowRun& chunk, bool with_outputs) {
               (with_outputs ? first_ : *others_).run(chunk, nullptr, queue);
             });
}

void OnHost::run(const LinearCrossEntropy::Run& run, void* workspace) const {
  linear::Call call(layer_, tiling_, run.layer, workspace);
  run_chunks(call, linear::HostProducts{call}, run.loss, desc_.shards,
             [&](const cross_entropy::RowRun& chunk, bool /*with_outputs*/) {
               cross_entropy::score_on_host(layer_.logits_dtype, chunk);
             });
}

}  // namespace lossrt::plans::linear_cross_entropy
