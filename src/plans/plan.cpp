// Loading, checking, launching and describing, for plans of any loss.
#include "plans/plan.h"

#include <atomic>

#include "cuda/nvrtc.h"
#include "plans/fields.h"

namespace lossrt::plans {
namespace {

size_t index_of(Role role) { return static_cast<size_t>(role); }

std::string module_name(const KernelName& kernel, int32_t dtype) {
  return std::string(kernel.family).append("_").append(dtype_name(dtype));
}

}  // namespace

// Without a lock, which a child would inherit closed if another thread selected during the fork.
const char* intern(const std::string& name) {
  struct Entry {
    std::string name;
    const Entry* next;
  };
  static constinit std::array<std::atomic<const Entry*>, 1024> lists{};
  std::atomic<const Entry*>& list = lists.at(Hash().add(name).value() % lists.size());
  for (const Entry* first = list;;) {
    for (const Entry* entry = first; entry != nullptr; entry = entry->next) {
      if (entry->name == name) return entry->name.c_str();
    }
    auto added = std::make_unique<Entry>(Entry{name, first});
    if (list.compare_exchange_strong(first, added.get())) return added.release()->name.c_str();
  }
}

void Plan::load(const std::vector<KernelName>& kernels, int cluster_blocks) {
  cluster_blocks_ = cluster_blocks;
  for (const KernelName& kernel : kernels) {
    const std::string module = module_name(kernel, info_.dtype);
    std::string& name = kernel_names_.at(index_of(kernel.role));
    name = (module + '_').append(kernel.variant);
    functions_.at(index_of(kernel.role)) = device_->embedded_kernel(module, name);
  }
  functions_[index_of(Role::kSpecialised)] = functions_[index_of(Role::kMain)];
  kernel_names_[index_of(Role::kSpecialised)] = kernel_names_[index_of(Role::kMain)];

  const int cubin = device_->cubin_architecture();
  info_.backend = LOSSRT_BACKEND_CUDA;
  info_.origin = cubin != 0 ? LOSSRT_ORIGIN_PRECOMPILED : LOSSRT_ORIGIN_PTX;
  info_.architecture = cubin != 0 ? cubin : device_->properties().architecture;
}

void Plan::specialise(const KernelName& main, const Specialisation& specialisation) {
  if (specialisation.definitions.empty() && info_.origin == LOSSRT_ORIGIN_PRECOMPILED) return;
  // Only names and numbers of our own go into the source.
  const std::string source =
      text("#define LOSSRT_ELEMENT {}\n{}#include \"kernels/modules/{}.cu\"\n",
           dtype_name(info_.dtype), specialisation.definitions, main.family);
  const std::string name = (module_name(main, info_.dtype) + '_').append(specialisation.variant);
  CUfunction function = cuda::compiled_kernel(*device_, source, name);
  if (function == nullptr) return;
  functions_[index_of(Role::kSpecialised)] = function;
  kernel_names_[index_of(Role::kSpecialised)] = module_name(main, info_.dtype) + " (NVRTC)";
  info_.origin = LOSSRT_ORIGIN_COMPILED;
  info_.architecture = device_->properties().architecture;
}

void Plan::set_fingerprint(Hash of_descriptor) {
  of_descriptor.add_bytes_of(int32_t{LOSSRT_VERSION}).add(info_.sku).add_bytes_of(info_.origin);
  if (device_) of_descriptor.add(device_->name()).add_bytes_of(device_->properties());
  info_.fingerprint = of_descriptor.value();
}

void Plan::add_workspace(Buffers& buffers, void* workspace, size_t bytes) const {
  const uint64_t needed = info_.workspace_bytes;
  if (needed == 0) return;
  if (workspace == nullptr) {
    fail(LOSSRT_STATUS_WORKSPACE_MISSING, "workspace is null; the plan needs {} bytes", needed);
  }
  if (bytes < needed) {
    fail(LOSSRT_STATUS_WORKSPACE_TOO_SMALL, "workspace_bytes is {}; the plan needs {}", bytes,
         needed);
  }
  if (kernels::misalignment(workspace, kWorkspaceAlignment) != 0) {
    fail(LOSSRT_STATUS_WORKSPACE_MISALIGNED, "workspace is {:#x}; it must be aligned to {} bytes",
         reinterpret_cast<uintptr_t>(workspace), kWorkspaceAlignment);
  }
  buffers.add("workspace", workspace, static_cast<int64_t>(needed), 1, Buffers::kRequired,
              Buffers::kWritten);
}

void Plan::OutletLauncher::launch(Role role, const cuda::LaunchShape& shape, const void* params) {
  if (outlet_.description == nullptr) {
    plan_.device_->launch(plan_.functions_.at(index_of(role)), shape, params,
                          static_cast<CUstream>(outlet_.stream));
    return;
  }
  std::string& lines = *outlet_.description;
  lines += text("{}: {} blocks of {} threads", plan_.kernel_names_.at(index_of(role)), shape.blocks,
                shape.threads);
  if (shape.cluster_blocks > 1) lines += text(" in clusters of {}", shape.cluster_blocks);
  lines += text(", {} bytes of shared memory\n", shape.shared_bytes);
}

const char* Plan::description() const {
  if (on_host()) return "host: a loop on the calling thread\n";
  std::call_once(described_, [&] {
    std::string lines;
    for (int64_t step = 0; step <= info_.exchanges; ++step) {
      if (step != 0) lines += "the caller's all-gather\n";
      describe(step, lines);
    }
    description_ = std::move(lines);
  });
  return description_.c_str();
}

}  // namespace lossrt::plans
