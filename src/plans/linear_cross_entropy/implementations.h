// Linear cross entropy over chunks of stored logits, with products by cuBLASLt or by the host.
#pragma once

#include "plans/cross_entropy/variants.h"
#include "plans/linear/products.h"
#include "plans/linear_cross_entropy/family.h"
#include "plans/linear_cross_entropy/on_hopper.h"

namespace lossrt::plans::linear_cross_entropy {

// What the two share: the choice of chunks, and so the SKUs and the guarantee.
class Chunked {
 public:
  using Desc = LinearCrossEntropy::Desc;
  using Choice = linear::Chunking;
  static constexpr int kVersion = 1;

  static std::vector<Choice> ranked(const Request<Desc>& request);
  static const char* declines(const Request<Desc>& request, const Choice& choice);
  static Sku sku(const Desc& desc, const Choice& choice);
  static bool has_sku(const Sku& sku);

  Chunked(const Request<Desc>& request, const Choice& choice);

  Needs needs() const;
  lossrt_guarantee guarantee() const;

 protected:
  Desc desc_;
  linear::Layer layer_;
  linear::Tiling tiling_;
  int cluster_blocks_ = 1;
};

class WithCublasLt : public Chunked {
 public:
  static constexpr lossrt_backend kBackend = LOSSRT_BACKEND_CUDA;

  WithCublasLt(const Request<Desc>& request, const Choice& choice);

  // Nothing is compiled: the products take the time.
  void load(Loader& loader);
  void run(const LinearCrossEntropy::Run& run, void* workspace, Queue& queue) const;

 private:
  using Launches = rows::Launches<cross_entropy::Params>;

  Launches walk_for(const cuda::Properties& device, bool with_outputs) const;

  std::optional<cuda::CublasLt> library_;
  linear::RowLaunches::Code code_;
  Launches first_;                  // the statistics, and the first chunk of classes
  std::optional<Launches> others_;  // the other chunks' gradient, if there is any
};

class OnHost : public Chunked {
 public:
  static constexpr lossrt_backend kBackend = LOSSRT_BACKEND_HOST;

  using Chunked::Chunked;

  void run(const LinearCrossEntropy::Run& run, void* workspace) const;
};

using Implemented = Implementations<LinearCrossEntropy, OnHopper, WithCublasLt, OnHost>;

}  // namespace lossrt::plans::linear_cross_entropy
