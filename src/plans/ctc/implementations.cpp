// CTC's workspace and launches.
#include "plans/ctc/implementations.h"

#include <algorithm>
#include <bit>

#include "host/ctc.h"
#include "kernels/losses/ctc/blocks.h"
#include "plans/core/reduction.h"

namespace lossrt::plans::ctc {
namespace {

using namespace kernels::ctc;
using kernels::kWarpSize;

constexpr const char* kNotInvariant = "the order of its sums follows the alignment and the extents";

// Enough that each has only `each` of the items, if a block can have that many.
uint32_t team_threads(int64_t items, int64_t each) {
  const auto wanted = std::clamp<int64_t>(ceil_div(items, each), kWarpSize, kTeamMaxThreads);
  return std::bit_ceil(static_cast<uint32_t>(wanted));
}

int64_t gradient_shared_bytes(int64_t capacity, int32_t dtype) {
  return kTeamBytes + (capacity * element_bytes(real_dtype(dtype)));
}

}  // namespace

template <lossrt_backend kWhere>
Lattice<kWhere>::Lattice(const Desc& desc, int64_t samples, int64_t carried) : desc_(desc) {
  const int64_t cells = samples * desc.rows * (capacity_of(desc) + 1);
  samples_ = carver_.take(samples, sizeof(Sample));
  labels_ = carver_.take(samples * capacity_of(desc), sizeof(Label));
  rows_ = carver_.take(samples * desc.rows, sizeof(Softmax));
  emissions_ = carver_.take(cells, sizeof(double));
  lattices_ = carver_.take_if(has_gradient(desc), 2 * cells, sizeof(Pair));
  carried_ = carver_.take(carried, sizeof(double));
}

template <lossrt_backend kWhere>
Params Lattice<kWhere>::params_of(const Ctc::Run& run, void* workspace) const {
  Params params = run.params;
  params.first = {samples_.in<Sample>(workspace), labels_.in<Label>(workspace),
                  rows_.in<Softmax>(workspace),   emissions_.in<double>(workspace),
                  lattices_.in<Pair>(workspace),  carried_.in<double>(workspace)};
  return params;
}

const char* OnGpu::declines(const Request<Desc>& request, Choice /*choice*/) {
  const auto& [desc, device, preference, pinned] = request;
  if (has_gradient(desc) &&
      gradient_shared_bytes(capacity_of(desc), desc.dtype) > device.shared_bytes_per_block) {
    return "shared memory cannot hold a Real for each of a sample's labels";
  }
  return preference.batch_invariant ? kNotInvariant : nullptr;
}

OnGpu::OnGpu(const Request<Desc>& request, Choice /*choice*/)
    : Lattice(request.desc, request.desc.batches, 2 * request.desc.batches * request.desc.rows) {
  if (has_scalar_loss(desc_)) summation_ = Summation(carver_, desc_.batches, request.device);
}

void OnGpu::load(Loader& loader) {
  loader.load(prepare_, {"ctc", "prepare"}, real_dtype(desc_.dtype));
  loader.load(gather_, {"ctc", "gather"}, desc_.dtype);
  loader.load(sweep_, {"ctc", "sweep"}, real_dtype(desc_.dtype));
  loader.load(differentiate_, {"ctc", "differentiate"}, desc_.dtype);
  summation_.load(loader, desc_.dtype);
}

void OnGpu::run(const Ctc::Run& run, void* workspace, Queue& queue) const {
  Params params = params_of(run, workspace);
  params.loss.totals = summation_.totals(workspace);
  const auto launch = [&](const auto& kernel, int blocks, uint32_t threads, int64_t shared_bytes) {
    if (blocks == 0) return;
    queue.launch(kernel,
                 {static_cast<uint32_t>(blocks), threads, static_cast<uint32_t>(shared_bytes)},
                 params);
  };
  // A thread's share of a frame: two rounds of loads, or eight labels.
  const uint32_t frame_threads =
      std::max(team_threads(int64_t{params.classes} * element_bytes(desc_.dtype),
                            int64_t{2} * kVectorsInFlight * kernels::kVectorBytes),
               team_threads(params.pitch(), 8));
  const int frames = params.batches * params.frames;

  launch(prepare_, params.batches, team_threads(params.capacity, 1), kTeamBytes);
  launch(gather_, frames, params.is_normalized ? team_threads(params.pitch(), 4) : frame_threads,
         kTeamBytes);
  launch(sweep_, params.batches * params.directions(),
         std::min(round_up(params.pitch() + 1, kWarpSize), kSweepMaxThreads), kSweepBytes);
  if (params.has_gradient) {
    launch(differentiate_, frames, frame_threads,
           gradient_shared_bytes(params.capacity, desc_.dtype));
  }
  if (has_scalar_loss(desc_)) summation_.launch(queue, workspace, params.batches, run.output);
}

const char* OnHost::declines(const Request<Desc>& request, Choice /*choice*/) {
  return request.preference.batch_invariant ? kNotInvariant : nullptr;
}

OnHost::OnHost(const Request<Desc>& request, Choice /*choice*/)
    : Lattice(request.desc, 1, 4 * (capacity_of(request.desc) + 1)) {}

void OnHost::run(const Ctc::Run& run, void* workspace, const host::Threads& threads) const {
  const kernels::Total total = kernels::with_element_type(run.params.dtype, [&]<class T>(T) {
    return host::ctc::score_all<T>(threads, params_of(run, workspace));
  });
  if (has_scalar_loss(desc_)) run.output.write(total);
}

}  // namespace lossrt::plans::ctc
