// What a linear cross entropy's schedule asks of a back end, beside its cross entropies.
#pragma once

#include "cuda/cublaslt.h"
#include "kernels/linear/convert.h"
#include "plans/linear_cross_entropy/tiling.h"

namespace lossrt::plans::linear_cross_entropy {

class Engine {
 public:
  virtual void multiply(const kernels::Product& product) = 0;
  virtual void convert(const kernels::linear::ConvertParams& params) = 0;
  // There is at least one row.
  virtual void write_upstreams(const kernels::linear::RowParams& params) = 0;
  // `output` is null if the loss is unreduced.
  virtual void write_loss(const kernels::linear::RowParams& params,
                          const kernels::ScalarOutput* output) = 0;

 protected:
  ~Engine() = default;
};

class HostEngine final : public Engine {
 public:
  explicit HostEngine(const Desc& desc) : dtype_(static_cast<kernels::Dtype>(desc.dtype)) {}

  void multiply(const kernels::Product& product) override;
  void convert(const kernels::linear::ConvertParams& params) override;
  void write_upstreams(const kernels::linear::RowParams& params) override;
  void write_loss(const kernels::linear::RowParams& params,
                  const kernels::ScalarOutput* output) override;

 private:
  kernels::Dtype dtype_;
};

class GpuEngine final : public Engine {
 public:
  static std::vector<KernelName> kernels();

  GpuEngine(const Tiling& tiling, void* workspace, Launcher& launcher,
            const cuda::CublasLt& cublaslt, const Outlet& outlet)
      : tiling_(tiling),
        workspace_(workspace),
        launcher_(launcher),
        cublaslt_(cublaslt),
        outlet_(outlet) {}

  void multiply(const kernels::Product& product) override;
  void convert(const kernels::linear::ConvertParams& params) override;
  void write_upstreams(const kernels::linear::RowParams& params) override;
  void write_loss(const kernels::linear::RowParams& params,
                  const kernels::ScalarOutput* output) override;

 private:
  const Tiling& tiling_;
  void* workspace_;
  Launcher& launcher_;
  const cuda::CublasLt& cublaslt_;
  Outlet outlet_;
};

}  // namespace lossrt::plans::linear_cross_entropy
