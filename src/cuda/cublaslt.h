// Matrix products on a GPU, by cuBLASLt.
#pragma once

#include <span>

#include "cuda/cublaslt_api.h"
#include "cuda/gpu.h"
#include "kernels/products/matrix.h"

namespace lossrt::cuda {

// What cuBLASLt asks of a workspace, and the most that it can use in a matrix.
constexpr int64_t kProductAlignment = 256;

class CublasLt {
 public:
  // Opens the library on first need, or throws NO_CUBLASLT.
  explicit CublasLt(const Gpu& gpu);

  // The GPU's context must be current. Returns false, with nothing launched, if the product has a
  // bias and no kernel can add it.
  bool multiply(const kernels::Product& product, std::span<std::byte> workspace,
                CUstream stream) const;

 private:
  lt::Handle* handle_;
};

}  // namespace lossrt::cuda
