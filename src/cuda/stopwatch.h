// Times GPU work, for tuning. The only part of the library that allocates or synchronises.
#pragma once

#include <functional>
#include <memory>

#include "cuda/driver.h"

namespace lossrt::cuda {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

// The GPU's context must be current for the lifetime of everything here.

// Null for 0 bytes.
Owned<void*> allocate(size_t bytes);

class Stopwatch {
 public:
  // Waits for the work in `earlier`, and then uses a stream of its own.
  explicit Stopwatch(CUstream earlier);

  // The median time of one `enqueue`, in microseconds. It is replayed as a graph, so the host's
  // launch cost does not hide the differences between small kernels. If one call already takes
  // longer than `hopeless`, that is the answer.
  double time(const std::function<void(CUstream)>& enqueue, double hopeless) const;

 private:
  double elapsed(const std::function<void()>& work) const;

  Owned<CUstream> stream_;
  Owned<CUevent> start_;
  Owned<CUevent> stop_;
};

}  // namespace lossrt::cuda
