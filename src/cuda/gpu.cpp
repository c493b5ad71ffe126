// Finds a GPU's context and properties, loads kernels once, and launches them.
#include "cuda/gpu.h"

#include <array>
#include <map>
#include <mutex>

#include "cuda/architectures.h"
#include "cuda/built.h"
#include "cuda/embedded.h"
#include "error.h"

namespace lossrt::cuda {
namespace {

constexpr int kPortableClusterBlocks = 8;
constexpr std::array kBuiltArchitectures{LOSSRT_ARCHITECTURES};

struct LoadedCode {
  std::mutex mutex;
  std::map<std::string, CUlibrary> libraries;  // each serves all contexts
  // By context id, since the driver reuses the addresses of destroyed contexts.
  std::map<std::pair<unsigned long long, std::string>, CUfunction> functions;
};

LoadedCode& loaded_code() {
  static auto* const code = new LoadedCode;  // other threads may still select during exit
  return *code;
}

struct LaunchConfig {
  LaunchConfig(const LaunchShape& shape, CUstream stream, bool overlap) {
    config.gridDimX = shape.blocks;
    config.blockDimX = shape.threads;
    config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
    config.sharedMemBytes = shape.shared_bytes;
    config.hStream = stream;
    config.attrs = attributes.data();
    if (shape.cluster_blocks > 1) {
      CUlaunchAttribute& attribute = attributes.at(config.numAttrs++);
      attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      attribute.value.clusterDim = {shape.cluster_blocks, 1, 1};
    }
    if (overlap) {
      CUlaunchAttribute& attribute = attributes.at(config.numAttrs++);
      attribute.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      attribute.value.programmaticStreamSerializationAllowed = 1;
    }
  }

  CUlaunchConfig config{};
  std::array<CUlaunchAttribute, 2> attributes{};
};

// Null for a default stream on a thread with no current context.
CUcontext context_of(CUstream stream) {
  CUcontext context = nullptr;
  const CUresult result = driver().StreamGetCtx(stream, &context);
  if (result == CUDA_ERROR_INVALID_CONTEXT) return nullptr;
  check(result, "cuStreamGetCtx");
  return context;
}

}  // namespace

unsigned long long context_id_of(CUstream stream) {
  unsigned long long id = 0;
  if (CUcontext context = context_of(stream)) {
    check(driver().CtxGetId(context, &id), "cuCtxGetId");
    ++id;  // the driver does not promise to leave out 0
  }
  return id;
}

int device_count() {
  int count = 0;
  check(driver().DeviceGetCount(&count), "cuDeviceGetCount");
  if (count == 0) fail(LOSSRT_STATUS_NO_DEVICE, "no GPU: the CUDA driver finds no device");
  return count;
}

Gpu Gpu::of_device(int ordinal) {
  const int count = device_count();
  if (ordinal < 0 || ordinal >= count) {
    fail(LOSSRT_STATUS_NO_DEVICE, "device is {}; this machine has GPUs 0 to {}", ordinal,
         count - 1);
  }
  CUdevice device = 0;
  check(driver().DeviceGet(&device, ordinal), "cuDeviceGet");
  CUcontext context = nullptr;
  check(driver().DevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
  return Gpu(context);
}

Gpu Gpu::of_context(CUcontext context) {
  if (context == nullptr) check(driver().CtxGetCurrent(&context), "cuCtxGetCurrent");
  if (context == nullptr) {
    fail(LOSSRT_STATUS_NO_DEVICE, "cuda_context is null, and this thread has no current context");
  }
  return Gpu(context);
}

Gpu Gpu::of_stream(CUstream stream) {
  CUcontext context = context_of(stream);
  if (context == nullptr) {
    fail(LOSSRT_STATUS_NO_DEVICE,
         "stream is a default stream, and this thread has no current context");
  }
  return Gpu(context);
}

Gpu::Gpu(CUcontext context) : context_(context) {
  const ScopedContext current(context);
  const ScopedRelaxedCapture relaxed;
  check(driver().CtxGetId(context, &context_id_), "cuCtxGetId");
  check(driver().CtxGetDevice(&device_), "cuCtxGetDevice");
  std::array<char, 256> name{};
  check(driver().DeviceGetName(name.data(), name.size() - 1, device_), "cuDeviceGetName");
  name_ = name.data();

  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(driver().DeviceGetAttribute(&value, which, device_), "cuDeviceGetAttribute");
    return value;
  };
  properties_ = {
      .architecture = (10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) +
                      attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .shared_bytes_per_block = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .shared_bytes_per_multiprocessor =
          attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
  };
  // A green context has only a part of the GPU. A driver that cannot make one may not answer.
  CUdevResource part{};
  if (driver().CtxGetDevResource(context, &part, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS &&
      part.sm.smCount != 0) {
    properties_.multiprocessors = static_cast<int>(part.sm.smCount);
  }
  require_code();
  if (properties_.from_hopper()) {
    cluster_probe_ = embedded_kernel("support_f32", "support_f32_zero");
    properties_.max_cluster_blocks = largest_cluster(nullptr);
  }
}

void Gpu::require_code() const {
  if (cubin_architecture() != 0) return;
  const int oldest_ptx = oldest_for_ptx(kBuiltArchitectures);
  if (properties_.architecture < oldest_ptx) {
    fail(LOSSRT_STATUS_UNSUPPORTED_DEVICE,
         "device {} ({}) is sm_{}; this build has code for {}, and PTX for sm_{} and later",
         device_, name_, properties_.architecture, LOSSRT_ARCHITECTURE_NAMES, oldest_ptx);
  }
  require_driver(driver().version, kOldestDriverForPtx,
                 "this build of lossrt has no cubin for the GPU, and its PTX");
}

int Gpu::cubin_architecture() const {
  return cubin_for(properties_.architecture, kBuiltArchitectures);
}

CUcontext Gpu::context_for(CUstream stream, int cluster_blocks) const {
  CUcontext context = context_of(stream);
  if (context == context_ || context == nullptr) return context_;
  CUgreenCtx green = nullptr;
  check(driver().StreamGetGreenCtx(stream, &green), "cuStreamGetGreenCtx");
  if (green == nullptr) return context_;

  const ScopedContext current(context);
  CUdevice device = 0;
  check(driver().CtxGetDevice(&device), "cuCtxGetDevice");
  if (device != device_) return context_;
  if (const int most = cluster_blocks > 1 ? largest_cluster(stream) : 1; most < cluster_blocks) {
    fail(LOSSRT_STATUS_INCONSISTENT,
         "the plan has clusters of {} blocks, and the stream's green context allows {}; select it "
         "with a context from lossrt_context_create_from_stream",
         cluster_blocks, most);
  }
  return context;
}

// No attribute gives it, and it differs between models and between partitions of one GPU. So ask
// about a cluster whose blocks each fill a multiprocessor. The stream's context must be current.
int Gpu::largest_cluster(CUstream stream) const {
  uint32_t blocks = 2 * kPortableClusterBlocks;
  for (; blocks > 1; blocks /= 2) {
    const auto shared_bytes = static_cast<uint32_t>(properties_.shared_bytes_per_block);
    const LaunchConfig launch({blocks, 32, shared_bytes, blocks}, stream, false);
    int clusters = 0;
    if (driver().OccupancyMaxActiveClusters(&clusters, cluster_probe_, &launch.config) ==
            CUDA_SUCCESS &&
        clusters > 0) {
      break;
    }
  }
  return static_cast<int>(blocks);
}

CUfunction Gpu::embedded_kernel(const std::string& module, const std::string& kernel) const {
  CUfunction function =
      this->kernel(module, kernel, [&] { return embedded_fatbin(module + ".fatbin"); });
  if (function == nullptr) fail(LOSSRT_STATUS_INTERNAL_ERROR, "no embedded module {}", module);
  return function;
}

CUfunction Gpu::kernel(const std::string& module, const std::string& kernel,
                       const std::function<std::string_view()>& image) const {
  const ScopedContext current(context_);
  LoadedCode& code = loaded_code();
  const std::pair key(context_id_, module + ' ' + kernel);
  std::unique_lock lock(code.mutex);
  if (const auto found = code.functions.find(key); found != code.functions.end()) {
    return found->second;
  }

  const ScopedRelaxedCapture relaxed;
  if (!code.libraries.contains(module)) {
    lock.unlock();  // compiling takes seconds, which other threads should not wait for
    const std::string_view bytes = image();
    if (bytes.empty()) return nullptr;
    lock.lock();
    if (!code.libraries.contains(module)) {
      CUlibrary library = nullptr;
      check(driver().LibraryLoadData(&library, bytes.data(), nullptr, nullptr, 0, nullptr, nullptr,
                                     0),
            "cuLibraryLoadData");
      code.libraries.emplace(module, library);
    }
  }

  CUkernel handle = nullptr;
  CUfunction function = nullptr;
  check(driver().LibraryGetKernel(&handle, code.libraries.at(module), kernel.c_str()),
        "cuLibraryGetKernel");
  check(driver().KernelGetFunction(&function, handle), "cuKernelGetFunction");
  check(driver().FuncLoad(function), "cuFuncLoad");
  // Plans share the function, so it gets the maximum once, not each plan's need.
  check(driver().FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                  properties_.shared_bytes_per_block),
        "cuFuncSetAttribute");
  if (properties_.from_hopper()) {
    // Where this fails, largest_cluster stops at the portable size.
    driver().FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  }
  code.functions.emplace(key, function);
  return function;
}

void Gpu::launch(CUfunction function, const LaunchShape& shape, const void* params,
                 CUstream stream) const {
  const LaunchConfig launch(shape, stream, properties_.from_hopper());
  void* argument = const_cast<void*>(params);  // the driver only copies it
  check(driver().LaunchKernelEx(&launch.config, function, &argument, nullptr), "cuLaunchKernelEx");
}

}  // namespace lossrt::cuda
