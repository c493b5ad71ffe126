// How the simulator's own tests reach it: through dlopen and pinned symbols, as any client does.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <vector>

#include "simulator/inspection.h"

#define DRIVER(name, version) \
  reinterpret_cast<PFN_##name##_v##version>(lossrt::simulator::find_symbol(#name, version))

namespace lossrt::simulator {

inline void* find_symbol(const char* name, int version) {
  static const auto get_proc_address = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void* address = nullptr;
  get_proc_address(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  return address;
}

inline void ok(CUresult result) { EXPECT_EQ(result, CUDA_SUCCESS); }

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 64;
  unsigned shared_bytes = 0;
  unsigned cluster = 0;  // 0 leaves the attribute out
  bool dependent = false;
  CUstream stream = nullptr;
};

// The argument of every test kernel.
struct Buffers {
  const unsigned* input = nullptr;
  unsigned* output = nullptr;
};

// A fresh context on one device, current while this lives, and a library.
class Client {
 public:
  explicit Client(int device = kHopper) {
    ok(DRIVER(cuInit, 2000)(0));
    ok(DRIVER(cuCtxCreate, 3020)(&context_, 0, device));
    ok(DRIVER(cuLibraryLoadData, 12000)(&library_, "\177ELF", nullptr, nullptr, 0, nullptr, nullptr,
                                        0));
  }
  ~Client() {
    ok(DRIVER(cuLibraryUnload, 12000)(library_));
    ok(DRIVER(cuCtxDestroy, 4000)(context_));
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  CUlibrary library() const { return library_; }

  CUfunction function(const char* name) const {
    CUkernel kernel = nullptr;
    CUfunction function = nullptr;
    ok(DRIVER(cuLibraryGetKernel, 12000)(&kernel, library_, name));
    ok(DRIVER(cuKernelGetFunction, 12000)(&function, kernel));
    return function;
  }

 private:
  CUcontext context_ = nullptr;
  CUlibrary library_ = nullptr;
};

inline CUresult launch(CUfunction function, const Shape& shape, Buffers buffers = {}) {
  std::vector<CUlaunchAttribute> attributes;
  if (shape.cluster > 0) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes.back().value.clusterDim = {shape.cluster, 1, 1};
  }
  if (shape.dependent) {
    attributes.emplace_back().id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes.back().value.programmaticStreamSerializationAllowed = 1;
  }
  const auto count = static_cast<unsigned>(attributes.size());
  const CUlaunchConfig config{
      shape.blocks,      1,    1, shape.threads, 1, 1, shape.shared_bytes, shape.stream,
      attributes.data(), count};
  void* params = &buffers;
  return DRIVER(cuLaunchKernelEx, 11060)(&config, function, &params, nullptr);
}

}  // namespace lossrt::simulator
