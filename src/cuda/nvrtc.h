// Compiles the embedded kernel source at run time.
#pragma once

#include <string>

#include "cuda/gpu.h"

namespace lossrt::cuda {

// A kernel of `source`, which includes embedded files. It comes from memory, the disk cache or
// NVRTC, in that order. Null, with the reason in the log, if NVRTC is absent or cannot compile for
// this GPU.
CUfunction compiled_kernel(const Gpu& gpu, const std::string& source, const std::string& kernel);

}  // namespace lossrt::cuda
