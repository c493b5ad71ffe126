// The driver calls that load, configure and launch kernels. An image is only checked for its kind:
// a kernel's name finds the HostEntry that was compiled from the same source.
#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "kernels/hardware/entry.h"
#include "kernels/hardware/tensor_cores.h"
#include "simulator/devices.h"
#include "simulator/driver.h"
#include "simulator/grid.h"

namespace lossrt::simulator {
namespace {

constexpr std::size_t kKeptLaunches = 4096;

struct Kernel {
  std::string name;
  const kernels::HostEntry* entry;
  std::map<unsigned long long, CUfunction> functions = {};  // by context id
};

// A kernel in one context.
struct Function {
  const Kernel* kernel;
  unsigned long long context_id;
  int device;
  bool loaded = false;
  int max_shared_bytes = Device::kDefaultSharedBytes;
  bool allows_non_portable_clusters = false;
};

using Library = std::map<std::string, CUkernel>;

auto& libraries = *new Handles<CUlibrary, Library>;
auto& known_kernels = *new Handles<CUkernel, Kernel>;
auto& functions = *new Handles<CUfunction, Function>;
auto& runs_by_kernel = *new std::map<const kernels::HostEntry*, std::uint64_t>;

bool is_image(const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) == 0) return true;
  if (std::strncmp(image, "\x50\xed\x55\xba", 4) != 0) return false;
  std::uint64_t payload_bytes = 0;  // follows the fatbin's magic, version and header size
  std::memcpy(&payload_bytes, image + 8, sizeof payload_bytes);
  return payload_bytes > 0;
}

void load_library(CUlibrary* library, const void* image, CUjit_option* /*jit_options*/,
                  void** /*jit_values*/, unsigned /*jit_count*/, CUlibraryOption* /*options*/,
                  void** /*values*/, unsigned /*count*/) {
  require_no_barring_capture();
  if (!is_image(&required(static_cast<const char*>(image)))) {
    refuse(CUDA_ERROR_INVALID_IMAGE, "the image is neither a fatbin nor a cubin");
  }
  required(library) = libraries.add({});
  ++driver().counts.loads;
}

void unload_library(CUlibrary library) {
  for (const auto& [name, kernel] : libraries.at(library)) {
    for (const auto& [id, function] : known_kernels.at(kernel).functions)
      functions.remove(function);
    known_kernels.remove(kernel);
  }
  libraries.remove(library);
}

// Looks in the simulator, and in a test program that exports kernels of its own.
const kernels::HostEntry* find_entry(const char* name) {
  void* const address = dlsym(RTLD_DEFAULT, name);
  Dl_info info;
  void* details = nullptr;
  if (address != nullptr && dladdr1(address, &info, &details, RTLD_DL_SYMENT) != 0 &&
      details != nullptr) {
    const auto& symbol = *static_cast<const Elf64_Sym*>(details);
    if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
        symbol.st_size >= sizeof(kernels::HostEntry)) {
      return static_cast<const kernels::HostEntry*>(address);
    }
  }
  refuse(CUDA_ERROR_NOT_FOUND, fmt::format("no kernel named {} was compiled for the host", name));
}

void get_kernel(CUkernel* kernel, CUlibrary handle, const char* name) {
  Library& library = libraries.at(handle);
  if (!library.contains(&required(name))) {
    library.emplace(name, known_kernels.add({name, find_entry(name)}));
  }
  required(kernel) = library.at(name);
}

CUfunction function_in(const Context& context, Kernel& kernel) {
  CUfunction& function = kernel.functions[context.code_id()];
  if (function == nullptr) function = functions.add({&kernel, context.code_id(), context.device});
  return function;
}

void get_function(CUfunction* function, CUkernel kernel) {
  required(function) = function_in(current_context(), known_kernels.at(kernel));
}

// Any use of a function loads it.
Function& loaded(CUfunction handle) {
  Function& function = functions.at(handle);
  if (!std::exchange(function.loaded, true)) ++driver().counts.loads;
  return function;
}

void load_function(CUfunction function) {
  if (!functions.at(function).loaded) require_no_barring_capture();
  loaded(function);
}

// A module is a library whose kernels are loaded at once, into the current context.
void load_module(CUmodule* module, const void* image) {
  current_context();
  CUlibrary library = nullptr;
  load_library(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0);
  required(module) = reinterpret_cast<CUmodule>(library);
}

void unload_module(CUmodule module) { unload_library(reinterpret_cast<CUlibrary>(module)); }

void get_module_function(CUfunction* function, CUmodule module, const char* name) {
  CUkernel kernel = nullptr;
  get_kernel(&kernel, reinterpret_cast<CUlibrary>(module), name);
  get_function(function, kernel);
  loaded(*function);
}

void set_attribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  Function& function = loaded(handle);
  const Device& device = kDevices[function.device];
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      if (value < 0 || value > device.max_shared_bytes()) {
        refuse(CUDA_ERROR_INVALID_VALUE,
               fmt::format("{} has no {} bytes of shared memory", device.name, value));
      }
      function.max_shared_bytes = value;
      return;
    case CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
      if (!device.has_sm_90()) refuse(CUDA_ERROR_NOT_SUPPORTED, "clusters need sm_90");
      function.allows_non_portable_clusters = value != 0;
      return;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
    case CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: return;
    default: refuse(CUDA_ERROR_INVALID_VALUE, "the function attribute cannot be set");
  }
}

int resident_blocks(const Function& function, int threads, std::size_t shared_bytes) {
  if (threads <= 0) refuse(CUDA_ERROR_INVALID_VALUE, "a block has no threads");
  if (threads > function.kernel->entry->max_threads ||
      std::cmp_greater(shared_bytes, function.max_shared_bytes)) {
    return 0;
  }
  const Device& device = kDevices[function.device];
  return std::min({device.blocks_per_multiprocessor, device.threads_per_multiprocessor / threads,
                   device.shared_bytes_per_multiprocessor /
                       (static_cast<int>(shared_bytes) + Device::kReservedSharedBytes)});
}

int max_cluster_blocks(const Function& function, const Context& context) {
  const int limit = context.is_green() ? 2 : kDevices[function.device].max_cluster_blocks;
  return function.allows_non_portable_clusters ? limit
                                               : std::min(limit, Device::kPortableClusterBlocks);
}

LaunchRecord describe_launch(const CUlaunchConfig& config, const Function& function) {
  if (config.gridDimY != 1 || config.gridDimZ != 1 || config.blockDimY != 1 ||
      config.blockDimZ != 1) {
    refuse(CUDA_ERROR_INVALID_VALUE, "grids and blocks have one dimension");
  }
  LaunchRecord launch{.kernel = function.kernel->name,
                      .device = function.device,
                      .grid_blocks = config.gridDimX,
                      .block_threads = static_cast<int>(config.blockDimX),
                      .shared_bytes = static_cast<int>(config.sharedMemBytes)};
  const bool has_sm_90 = kDevices[function.device].has_sm_90();
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    switch (attribute.id) {
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: {
        const auto& size = attribute.value.clusterDim;
        if (!has_sm_90) refuse(CUDA_ERROR_NOT_SUPPORTED, "clusters need sm_90");
        launch.cluster_blocks = static_cast<int>(size.x);
        if (launch.cluster_blocks < 1 || size.y != 1 || size.z != 1) {
          refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE, "clusters have one dimension, of at least 1");
        }
        break;
      }
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        launch.dependent = attribute.value.programmaticStreamSerializationAllowed != 0;
        if (launch.dependent && !has_sm_90) {
          refuse(CUDA_ERROR_NOT_SUPPORTED, "dependent launch needs sm_90");
        }
        break;
      case CU_LAUNCH_ATTRIBUTE_IGNORE:
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE: break;
      default: refuse(CUDA_ERROR_INVALID_VALUE, "the launch attribute is not simulated");
    }
  }
  return launch;
}

// Any allowed cluster fits once, as it would on the full-size device.
void get_max_active_clusters(int* clusters, CUfunction handle, const CUlaunchConfig* config) {
  const Function& function = loaded(handle);
  const LaunchRecord launch = describe_launch(required(config), function);
  if (launch.cluster_blocks > max_cluster_blocks(function, context_of(config->hStream))) {
    refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE);
  }
  const int blocks = resident_blocks(function, launch.block_threads, config->sharedMemBytes);
  required(clusters) = kernels::ceil_div(blocks * Device::kMultiprocessors, launch.cluster_blocks);
}

void check_limits(const LaunchRecord& launch, const Function& function, const Context& context) {
  const auto reject = [&](CUresult result, const std::string& reason) {
    refuse(result, fmt::format("{}: {}", launch.kernel, reason));
  };
  if (launch.grid_blocks == 0 || launch.grid_blocks > INT_MAX) {
    reject(CUDA_ERROR_INVALID_VALUE, fmt::format("a grid of {} blocks", launch.grid_blocks));
  }
  const int max_threads = std::min(function.kernel->entry->max_threads, Device::kMaxBlockThreads);
  if (launch.block_threads <= 0 || launch.block_threads > max_threads ||
      launch.block_threads % kernels::kWarpSize != 0) {
    reject(CUDA_ERROR_INVALID_VALUE,
           fmt::format("{} threads are not whole warps, at most {} in all", launch.block_threads,
                       max_threads));
  }
  if (launch.shared_bytes < 0 || launch.shared_bytes > function.max_shared_bytes) {
    reject(CUDA_ERROR_INVALID_VALUE, fmt::format("{} bytes of shared memory exceed its limit of {}",
                                                 launch.shared_bytes, function.max_shared_bytes));
  }
  if (launch.cluster_blocks > max_cluster_blocks(function, context) ||
      launch.grid_blocks % launch.cluster_blocks != 0) {
    reject(CUDA_ERROR_INVALID_CLUSTER_SIZE,
           fmt::format("a cluster of {} blocks must divide the grid of {} and be at most {}",
                       launch.cluster_blocks, launch.grid_blocks,
                       max_cluster_blocks(function, context)));
  }
}

void run(const LaunchRecord& launch, const kernels::HostEntry& entry, const void* params) {
  run_grid(launch, entry, params, driver().order, runs_by_kernel[&entry]++);
  ++driver().counts.launches;
  if (driver().launches.size() == kKeptLaunches) driver().launches.pop_front();
  driver().launches.push_back(launch);
}

void launch_kernel(const CUlaunchConfig* config, CUfunction handle, void** params, void** extra) {
  const Context& context = context_of(required(config).hStream);
  if (auto* const kernel = reinterpret_cast<CUkernel>(handle); known_kernels.contains(kernel)) {
    handle = function_in(context, known_kernels.at(kernel));
  }
  const Function& function = loaded(handle);
  if (function.context_id != context.code_id()) {
    refuse(CUDA_ERROR_INVALID_HANDLE, "the function and the stream are of different contexts");
  }
  if (extra != nullptr) refuse(CUDA_ERROR_NOT_SUPPORTED, "only kernelParams is simulated");
  const LaunchRecord launch = describe_launch(*config, function);
  check_limits(launch, function, context);
  const kernels::HostEntry* const entry = function.kernel->entry;
  const char* const first = &required(static_cast<const char*>(required(params)));
  std::vector<kernels::TensorMap> copy(entry->params_bytes / sizeof(kernels::TensorMap) + 1);
  std::memcpy(copy.data(), first, entry->params_bytes);  // aligned for any member
  enqueue(config->hStream, [launch, entry, copy] { run(launch, *entry, copy.data()); });
}

void encode_tensor_map(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t axes, void* data,
                       const cuuint64_t* extents, const cuuint64_t* strides, const cuuint32_t* box,
                       const cuuint32_t* steps, CUtensorMapInterleave interleave,
                       CUtensorMapSwizzle swizzle, CUtensorMapL2promotion /*promotion*/,
                       CUtensorMapFloatOOBfill fill) {
  current_context();
  if (type != CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 || axes != 2 || box[0] != kernels::Box::kSide ||
      box[1] != kernels::Box::kSide || steps[0] != 1 || steps[1] != 1 ||
      interleave != CU_TENSOR_MAP_INTERLEAVE_NONE || swizzle != CU_TENSOR_MAP_SWIZZLE_128B ||
      fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) {
    refuse(CUDA_ERROR_NOT_SUPPORTED, "only maps for kernels::Box are simulated");
  }
  if (kernels::misalignment(data) != 0 || strides[0] % 16 != 0 || strides[0] >> 40 != 0 ||
      extents[0] == 0 || extents[1] == 0) {
    refuse(CUDA_ERROR_INVALID_VALUE, "a tensor map needs rows that are aligned, and elements");
  }
  const MappedMatrix matrix{
      static_cast<const std::uint16_t*>(data), static_cast<std::int64_t>(extents[1]),
      static_cast<std::int64_t>(extents[0]), static_cast<std::int64_t>(strides[0] / 2)};
  std::memcpy(&required(map), &matrix, sizeof matrix);
}

}  // namespace

std::vector<Symbol> kernel_symbols() {
  return {
      LOSSRT_SYMBOL(cuLibraryLoadData, 12000, load_library),
      LOSSRT_SYMBOL(cuLibraryUnload, 12000, unload_library),
      LOSSRT_SYMBOL(cuLibraryGetKernel, 12000, get_kernel),
      LOSSRT_SYMBOL(cuKernelGetFunction, 12000, get_function),
      LOSSRT_SYMBOL(cuModuleLoadData, 2000, load_module),
      LOSSRT_SYMBOL(cuModuleUnload, 2000, unload_module),
      LOSSRT_SYMBOL(cuModuleGetFunction, 2000, get_module_function),
      LOSSRT_SYMBOL(cuFuncLoad, 12040, load_function),
      LOSSRT_SYMBOL(cuFuncSetAttribute, 9000, set_attribute),
      LOSSRT_SYMBOL(cuOccupancyMaxActiveClusters, 11070, get_max_active_clusters),
      LOSSRT_SYMBOL(cuTensorMapEncodeTiled, 12000, encode_tensor_map),
      LOSSRT_SYMBOL(cuLaunchKernelEx, 11060, launch_kernel),
  };
}

}  // namespace lossrt::simulator
