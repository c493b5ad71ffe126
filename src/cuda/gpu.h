// A GPU as seen through one CUDA context: its properties, its kernels and their launches.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "cuda/driver.h"
#include "cuda/properties.h"

namespace lossrt::cuda {

struct LaunchShape {
  uint32_t blocks = 1;
  uint32_t threads = 1;
  uint32_t shared_bytes = 0;
  uint32_t cluster_blocks = 1;
};

int device_count();

// Of the CUDA context that work on the stream runs in, or 0 if there is none.
unsigned long long context_id_of(CUstream stream);

// Owns nothing that needs releasing: a captured graph may outlive every handle, so loaded code and
// a retained primary context stay for the life of the process.
class Gpu {
 public:
  static Gpu of_device(int ordinal);
  static Gpu of_context(CUcontext context);  // null for the current one
  static Gpu of_stream(CUstream stream);

  CUcontext context() const { return context_; }
  unsigned long long context_id() const { return context_id_; }  // never reused
  int ordinal() const { return device_; }
  const std::string& name() const { return name_; }
  const Properties& properties() const { return properties_; }

  // Where work on the stream runs: in this context, or in a green context of this GPU that the
  // stream belongs to. Throws if that one cannot launch clusters of this size.
  CUcontext context_for(CUstream stream, int cluster_blocks) const;

  // The architecture of the embedded cubins that this GPU runs, or 0 if it gets the PTX.
  int cubin_architecture() const;

  // A kernel of an embedded fatbin, fully loaded, so that launching it loads nothing.
  CUfunction embedded_kernel(const std::string& module, const std::string& kernel) const;

  // The same from a cubin, which `image` is asked for once for each `module`. Null if it is empty.
  CUfunction kernel(const std::string& module, const std::string& kernel,
                    const std::function<std::string_view()>& image) const;

  // The context must be current. The kernel may start before the stream's previous one has ended.
  void launch(CUfunction function, const LaunchShape& shape, const void* params,
              CUstream stream) const;

 private:
  explicit Gpu(CUcontext context);
  void require_code() const;
  int largest_cluster(CUstream stream) const;

  CUcontext context_;
  unsigned long long context_id_ = 0;
  CUdevice device_ = 0;
  std::string name_;
  Properties properties_;
  CUfunction cluster_probe_ = nullptr;
};

}  // namespace lossrt::cuda
