// The implementation of the margin losses on a GPU: a team of threads for each row.
#pragma once

#include <bit>

#include "plans/core/reduction.h"
#include "plans/core/support.h"
#include "plans/margin/family.h"
#include "plans/tuning/tuning.h"

namespace lossrt::plans::margin {

class Teams {
 public:
  using Desc = Margins::Desc;
  struct Choice {};
  static constexpr lossrt_backend kBackend = LOSSRT_BACKEND_CUDA;
  static constexpr int kVersion = 1;

  static std::vector<Choice> ranked(const Request<Desc>& /*request*/) { return {Choice{}}; }
  static const char* declines(const Request<Desc>& /*request*/, Choice /*choice*/) {
    return nullptr;
  }
  static Sku sku(const Desc& desc, Choice /*choice*/) {
    return {Margins::name_of(desc), desc.pass, desc.dtype, "plain", "teams", kVersion};
  }
  static bool has_sku(const Sku& sku) {
    return Margins::has_name(sku.loss) && sku.variant == "plain" && sku.walk == "teams" &&
           sku.version <= kVersion;
  }

  Teams(const Request<Desc>& request, Choice /*choice*/)
      : desc_(request.desc),
        most_blocks_(request.device.multiprocessors * tuning_for(request.device).flat.blocks) {
    if (has_scalar_loss(desc_))
      summation_ = Summation(carver_, std::min(desc_.rows, most_blocks_), request.device);
  }

  Needs needs() const { return {.workspace_bytes = carver_.bytes()}; }
  lossrt_guarantee guarantee() const { return Margins::guarantee(desc_); }
  void load(Loader& loader) {
    loader.load(kernel_, {"margin", Margins::kernel_of(desc_)}, desc_.dtype);
    summation_.load(loader, desc_.dtype);
  }

  void run(const Margins::Run& run, void* workspace, Queue& queue) const {
    using namespace kernels;
    constexpr int64_t kThreadsOfSmallTeams = 128;
    kernels::margin::Params params = run.params;
    // One batch of loads for each thread, if a block has enough, or two of a single tensor. There
    // the second gains a forward pass 24%, and costs a fused one 8%.
    const bool has_one_input = params.inputs[1] == nullptr;
    const auto batches =
        ceil_div<int64_t>(int64_t{params.columns} * element_bytes(desc_.dtype),
                          int64_t{has_one_input ? 2 : 1} * kernels::margin::kBatch * kVectorBytes);
    const int64_t least = desc_.loss == LOSSRT_LOSS_MULTILABEL_MARGIN ? kWarpSize : 1;
    const auto team = static_cast<int64_t>(std::bit_ceil<uint64_t>(
        std::clamp<int64_t>(batches, least, kernels::rows::kTeamMaxThreads)));
    const int64_t threads = team > kWarpSize ? team : kThreadsOfSmallTeams;
    const int64_t blocks = std::min(ceil_div(params.rows, threads / team), most_blocks_);
    params.team_threads = static_cast<int32_t>(team);
    params.loss.totals = summation_.totals(workspace);
    if (blocks != 0) {
      queue.launch(kernel_,
                   {static_cast<uint32_t>(blocks), static_cast<uint32_t>(threads),
                    kernels::rows::kTeamBytes},
                   params);
    }
    if (has_scalar_loss(desc_)) summation_.launch(queue, workspace, blocks, run.output);
  }

 private:
  Desc desc_;
  int64_t most_blocks_;
  WorkspaceCarver carver_;
  Summation summation_;
  Kernel<kernels::margin::Params> kernel_;
};

using Implemented = Implementations<Margins, Teams, HostLoop<Margins>>;

}  // namespace lossrt::plans::margin
