// From a kernel's name to its code, and from a launch to the driver or to a line of text.
#include "plans/core/kernel.h"

#include "cuda/nvrtc.h"
#include "error.h"
#include "plans/core/fields.h"

namespace lossrt::plans {
namespace {

std::string module_of(const LoadedKernel& kernel) {
  return std::string(kernel.name.module).append("_").append(dtype_name(kernel.dtype));
}

std::string entry_of(const LoadedKernel& kernel, std::string_view variant) {
  return module_of(kernel).append("_").append(variant);
}

}  // namespace

void Loader::load(LoadedKernel& kernel, KernelName name, int32_t dtype) const {
  kernel = {name, dtype};
  kernel.function = gpu_.embedded_kernel(module_of(kernel), entry_of(kernel, name.variant));
}

void Loader::specialise(LoadedKernel& kernel, const Specialisation& specialisation) {
  const bool gains = !specialisation.definitions.empty() || gpu_.cubin_architecture() == 0;
  if (!allow_compile_ || !gains) return;
  // Only names and numbers of our own go into the source.
  const std::string source =
      text("#define LOSSRT_ELEMENT {}\n{}#include \"kernels/modules/{}.cu\"\n",
           dtype_name(kernel.dtype), specialisation.definitions, kernel.name.module);
  if (CUfunction function =
          cuda::compiled_kernel(gpu_, source, entry_of(kernel, specialisation.variant))) {
    kernel.function = function;
    kernel.compiled = compiled_ = true;
  }
}

int32_t Loader::origin() const {
  if (compiled_) return LOSSRT_ORIGIN_COMPILED;
  return gpu_.cubin_architecture() != 0 ? LOSSRT_ORIGIN_PRECOMPILED : LOSSRT_ORIGIN_PTX;
}

bool DescribingQueue::multiply(const cuda::CublasLt& /*library*/, const kernels::Product& product,
                               std::span<std::byte> /*scratch*/) {
  const auto name = [](const kernels::Matrix& matrix) {
    return dtype_name(static_cast<int32_t>(matrix.dtype));
  };
  lines +=
      text("cuBLASLt: {} [{}, {}] {} {} [{}, {}] x [{}, {}]\n", name(product.out), product.out.rows,
           product.out.columns, product.accumulate ? "+=" : "=", name(product.left.matrix),
           product.out.rows, product.terms(), product.terms(), product.out.columns);
  return true;
}

void DescribingQueue::submit(const LoadedKernel& kernel, const cuda::LaunchShape& shape,
                             const void* /*params*/) {
  lines += kernel.compiled ? module_of(kernel) + " (NVRTC)" : entry_of(kernel, kernel.name.variant);
  lines += text(": {} blocks of {} threads", shape.blocks, shape.threads);
  if (shape.cluster_blocks > 1) lines += text(" in clusters of {}", shape.cluster_blocks);
  lines += text(", {} bytes of shared memory\n", shape.shared_bytes);
}

}  // namespace lossrt::plans
