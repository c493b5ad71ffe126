// The implementation on a GPU of any family over rows: a walk, and a variant of its kernel.
#pragma once

#include <algorithm>

#include "plans/core/host_loop.h"
#include "plans/rows/choices.h"
#include "plans/rows/launches.h"

namespace lossrt::plans::rows {

struct WalkKernel {
  std::string_view variant;  // as the SKU names it
  KernelName name;
};

template <class F>
concept RowFamily = HostFamily<F> && requires(const typename F::Desc& desc, const Walk& walk,
                                              const WalkKernel& kernel, const Sku& sku) {
  requires std::same_as<typename F::Run, Run<typename F::Params>>;
  { F::shape_of(desc) } -> std::same_as<RowShape>;
  // The quickest kernel that serves, and the one that serves any options. They may be the same.
  { F::leanest_kernel(desc, walk) } -> std::same_as<WalkKernel>;
  { F::general_kernel(desc, walk) } -> std::same_as<WalkKernel>;
  { F::has_kernel(sku, walk) } -> std::same_as<bool>;  // for the SKU's dtype and variant
  { F::specialisation(desc, kernel) } -> std::same_as<Specialisation>;
};

template <RowFamily F>
class Walks {
 public:
  using Desc = typename F::Desc;
  struct Choice {
    Walk walk;
    WalkKernel kernel;
  };
  static constexpr lossrt_backend kBackend = LOSSRT_BACKEND_CUDA;

  static std::vector<Choice> ranked(const Request<Desc>& request) {
    const std::vector<Walk> walks = ranked_walks(F::shape_of(request.desc), request.device,
                                                 request.preference.batch_invariant != 0);
    std::vector<Choice> choices;
    choices.reserve(2 * walks.size());
    for (const Walk& walk : walks) choices.push_back({walk, F::leanest_kernel(request.desc, walk)});
    for (size_t i = 0; i < walks.size(); ++i) {
      const WalkKernel general = F::general_kernel(request.desc, walks[i]);
      if (general.variant != choices[i].kernel.variant) choices.push_back({walks[i], general});
    }
    return choices;
  }

  static const char* declines(const Request<Desc>& request, const Choice& choice) {
    return decline_reason(F::shape_of(request.desc), request.device, choice.walk,
                          request.preference.batch_invariant != 0);
  }

  static Sku sku(const Desc& desc, const Choice& choice) {
    return {
        F::name_of(desc),     desc.pass, desc.dtype, choice.kernel.variant, walk_name(choice.walk),
        choice.walk.version()};
  }

  static bool has_sku(const Sku& sku) {
    const auto is_it = [&](const Walk& walk) {
      return walk_name(walk) == sku.walk && sku.version <= walk.version() &&
             F::has_kernel(sku, walk);
    };
    return F::has_name(sku.loss) && std::ranges::any_of(all_walks(), is_it);
  }

  Walks(const Request<Desc>& request, const Choice& choice)
      : desc_(request.desc),
        kernel_(choice.kernel),
        launches_(shape_for(desc_, choice), request.device, choice.walk,
                  !is_ample(F::shape_of(desc_), request.preference.max_workspace_bytes)) {}

  Needs needs() const {
    Needs needs = exchanges_of<F>(desc_);
    needs.workspace_bytes = launches_.around().workspace_bytes;
    needs.cluster_blocks = launches_.around().walk.cluster_blocks();
    return needs;
  }

  lossrt_guarantee guarantee() const {
    const AroundWalk& around = launches_.around();
    lossrt_guarantee guarantee = F::guarantee(desc_);
    guarantee.batch_invariant =
        is_batch_invariant(around.shape, around.device, around.walk) ? 1 : 0;
    return guarantee;
  }

  void load(Loader& loader) {
    launches_.load(loader, kernel_.name, desc_.dtype);
    launches_.specialise(loader, F::specialisation(desc_, kernel_));
  }

  void run(const typename F::Run& run, void* workspace, Queue& queue) const {
    launches_.run(run, workspace, queue);
  }

 private:
  // A general kernel that stands in for a leaner one has a sum of every field.
  static RowShape shape_for(const Desc& desc, const Choice& choice) {
    RowShape shape = F::shape_of(desc);
    if (choice.kernel.variant != F::leanest_kernel(desc, choice.walk).variant) {
      shape.sum_bytes = shape.record_bytes;
    }
    return shape;
  }

  Desc desc_;
  WalkKernel kernel_;
  Launches<typename F::Params> launches_;
};

}  // namespace lossrt::plans::rows
