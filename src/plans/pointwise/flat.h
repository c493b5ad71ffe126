// The implementation of the pointwise losses on a GPU: the flat walk.
#pragma once

#include "kernels/elementwise/flat.h"
#include "plans/core/support.h"
#include "plans/pointwise/family.h"

namespace lossrt::plans::pointwise {

class Flat {
 public:
  using Desc = Pointwise::Desc;
  struct Choice {
    std::string_view walk;
    bool prefetch = false;
  };
  static constexpr lossrt_backend kBackend = LOSSRT_BACKEND_CUDA;
  static constexpr int kVersion = 2;

  static std::vector<Choice> ranked(const Request<Desc>& request);
  static const char* declines(const Request<Desc>& /*request*/, Choice /*choice*/) {
    return nullptr;
  }
  static Sku sku(const Desc& desc, Choice choice) {
    return {Pointwise::name_of(desc), desc.pass, desc.dtype, "plain",
            std::string(choice.walk), kVersion};
  }
  static bool has_sku(const Sku& sku);

  Flat(const Request<Desc>& request, Choice choice);

  Needs needs() const { return {.workspace_bytes = workspace_bytes_}; }
  lossrt_guarantee guarantee() const { return Pointwise::guarantee(desc_); }
  void load(Loader& loader);
  void run(const Pointwise::Run& run, void* workspace, Queue& queue) const;

 private:
  int64_t blocks_for(int64_t units) const;

  Desc desc_;
  cuda::Properties device_;
  Choice choice_;
  uint64_t workspace_bytes_ = 0;
  Kernel<kernels::pointwise::FlatParams> kernel_;
  Summation summation_;
  Zeroing zeroing_;
};

using Implemented = Implementations<Pointwise, Flat, HostLoop<Pointwise>>;

}  // namespace lossrt::plans::pointwise
