// Kernels as typed handles: naming them, loading them, and queueing their launches.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "cuda/cublaslt.h"
#include "cuda/gpu.h"
#include "lossrt.h"

namespace lossrt::plans {

// The entry point `module_dtype_variant` of kernels/modules/`module`.cu.
struct KernelName {
  std::string_view module;
  std::string_view variant;
};

struct LoadedKernel {
  KernelName name;
  int32_t dtype = 0;
  CUfunction function = nullptr;
  bool compiled = false;  // by NVRTC
};

// Its one argument is a Params.
template <class Params>
struct Kernel : LoadedKernel {};

// What NVRTC can make in a kernel's place: this variant of its module, under these definitions.
struct Specialisation {
  std::string_view variant;
  std::string definitions;  // empty if only a missing cubin makes compiling worthwhile
};

// Loads one plan's kernels, so that launching them loads nothing.
class Loader {
 public:
  Loader(const cuda::Gpu& gpu, bool allow_compile) : gpu_(gpu), allow_compile_(allow_compile) {}

  void load(LoadedKernel& kernel, KernelName name, int32_t dtype) const;
  // Replaces a loaded kernel, if the preference allows that and NVRTC can.
  void specialise(LoadedKernel& kernel, const Specialisation& specialisation);

  const cuda::Gpu& gpu() const { return gpu_; }
  int32_t origin() const;  // lossrt_origin

 private:
  const cuda::Gpu& gpu_;
  bool allow_compile_;
  bool compiled_ = false;
};

// Takes a run's work for a GPU in order. The host's work is done where it arises.
class Queue {
 public:
  template <class Params>
  void launch(const Kernel<Params>& kernel, const cuda::LaunchShape& shape,
              const std::type_identity_t<Params>& params) {
    submit(kernel, shape, &params);
  }

  // See cuda::CublasLt::multiply.
  virtual bool multiply(const cuda::CublasLt& library, const kernels::Product& product,
                        std::span<std::byte> scratch) = 0;

 protected:
  ~Queue() = default;

 private:
  virtual void submit(const LoadedKernel& kernel, const cuda::LaunchShape& shape,
                      const void* params) = 0;
};

// Keeps the stream's context current for its lifetime.
class StreamQueue final : public Queue {
 public:
  // `cluster_blocks` is the most that any launch has.
  StreamQueue(const cuda::Gpu& gpu, CUstream stream, int cluster_blocks)
      : gpu_(gpu), stream_(stream), current_(gpu.context_for(stream, cluster_blocks)) {}

  bool multiply(const cuda::CublasLt& library, const kernels::Product& product,
                std::span<std::byte> scratch) override {
    return library.multiply(product, scratch, stream_);
  }

 private:
  void submit(const LoadedKernel& kernel, const cuda::LaunchShape& shape,
              const void* params) override {
    gpu_.launch(kernel.function, shape, params, stream_);
  }

  const cuda::Gpu& gpu_;
  CUstream stream_;
  cuda::ScopedContext current_;
};

// Runs nothing, and writes a line for each piece of work.
class DescribingQueue final : public Queue {
 public:
  bool multiply(const cuda::CublasLt& library, const kernels::Product& product,
                std::span<std::byte> scratch) override;

  std::string lines;

 private:
  void submit(const LoadedKernel& kernel, const cuda::LaunchShape& shape,
              const void* params) override;
};

}  // namespace lossrt::plans
