// Opens NVRTC on first need, and drives it.
#include "cuda/nvrtc.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "cuda/built.h"
#include "cuda/disk_cache.h"
#include "cuda/embedded.h"
#include "error.h"

namespace lossrt::cuda {
namespace {

// The calls that we use, declared here so that building needs no NVRTC. Each returns 0 on success.
struct Nvrtc {
  struct Program;

  int (*Version)(int* major, int* minor);
  int (*CreateProgram)(Program**, const char* source, const char* name, int headers,
                       const char* const* header_sources, const char* const* header_names);
  int (*DestroyProgram)(Program**);
  int (*CompileProgram)(Program*, int options, const char* const* option_texts);
  int (*GetCUBINSize)(Program*, size_t*);
  int (*GetCUBIN)(Program*, char*);
  int (*GetProgramLogSize)(Program*, size_t*);
  int (*GetProgramLog)(Program*, char*);
};

void* open_library(const char* name) { return dlopen(name, RTLD_NOW | RTLD_LOCAL); }

std::optional<Nvrtc> open_nvrtc(int driver_version) {
  void* library = nullptr;
  if (const char* chosen = secure_getenv("LOSSRT_NVRTC"); chosen != nullptr && *chosen != '\0') {
    library = open_library(chosen);
  } else {
    // A driver need not load cubins from a later major version.
    if (driver_version >= 13000) library = open_library("libnvrtc.so.13");
    if (library == nullptr) library = open_library("libnvrtc.so.12");
  }
  if (library == nullptr) return std::nullopt;

  Nvrtc nvrtc{};
  bool complete = true;
  const auto find = [&]<class Call>(Call& call, const char* name) {
    call = reinterpret_cast<Call>(dlsym(library, name));
    complete = complete && call != nullptr;
  };
  find(nvrtc.Version, "nvrtcVersion");
  find(nvrtc.CreateProgram, "nvrtcCreateProgram");
  find(nvrtc.DestroyProgram, "nvrtcDestroyProgram");
  find(nvrtc.CompileProgram, "nvrtcCompileProgram");
  find(nvrtc.GetCUBINSize, "nvrtcGetCUBINSize");
  find(nvrtc.GetCUBIN, "nvrtcGetCUBIN");
  find(nvrtc.GetProgramLogSize, "nvrtcGetProgramLogSize");
  find(nvrtc.GetProgramLog, "nvrtcGetProgramLog");
  if (!complete) return std::nullopt;

  // NVRTC opens its builtins by name alone, which fails when it lies off the search path, as in a
  // Python wheel, unless they are loaded already.
  Dl_info where{};
  int major = 0;
  int minor = 0;
  nvrtc.Version(&major, &minor);
  if (dladdr(reinterpret_cast<void*>(nvrtc.Version), &where) != 0) {
    const std::string_view path = where.dli_fname;
    open_library(
        text("{}libnvrtc-builtins.so.{}.{}", path.substr(0, path.rfind('/') + 1), major, minor)
            .c_str());
  }
  return nvrtc;
}

// The cubin, or nothing.
std::string compile(const std::string& source, int architecture) {
  const std::optional<Nvrtc> nvrtc = open_nvrtc(driver().version);
  if (!nvrtc) {
    if (logging()) log_line("NVRTC was not found; the precompiled kernel runs");
    return {};
  }
  const std::string target = text("--gpu-architecture=sm_{}", architecture);
  const std::array options{target.c_str(), "--std=c++20", "--fmad=false", "-default-device"};

  int major = 0;
  int minor = 0;
  nvrtc->Version(&major, &minor);
  std::string key = text("nvrtc {}.{} ", major, minor);
  const std::vector<const char*> names{LOSSRT_KERNEL_SOURCE_NAMES};
  std::vector<const char*> headers;
  for (const char* name : names) {
    headers.push_back(embedded_source(name).data());  // a zero byte follows each
    key.append(name).append(embedded_source(name));
  }
  key += source;
  for (const char* option : options) key += option;
  std::string cubin = read_cached(key);
  if (!cubin.empty()) {
    if (logging()) log_line("the compiled kernel comes from the disk cache");
    return cubin;
  }

  Nvrtc::Program* program = nullptr;
  if (nvrtc->CreateProgram(&program, source.c_str(), "specialised.cu",
                           static_cast<int>(names.size()), headers.data(), names.data()) != 0) {
    return {};
  }
  const std::unique_ptr<Nvrtc::Program*, decltype(nvrtc->DestroyProgram)> owner(
      &program, nvrtc->DestroyProgram);
  const auto fetch = [&](auto get_size, auto get) {
    size_t size = 0;
    std::string bytes(get_size(program, &size) == 0 ? size : 0, '\0');
    return !bytes.empty() && get(program, bytes.data()) == 0 ? bytes : std::string();
  };
  if (nvrtc->CompileProgram(program, options.size(), options.data()) != 0) {
    if (logging()) {
      log_line(text("NVRTC failed; the precompiled kernel runs: {}",
                    fetch(nvrtc->GetProgramLogSize, nvrtc->GetProgramLog).c_str()));
    }
    return {};
  }
  cubin = fetch(nvrtc->GetCUBINSize, nvrtc->GetCUBIN);
  write_cached(key, cubin);
  if (logging()) log_line(text("compiled a kernel with NVRTC {}.{}", major, minor));
  return cubin;
}

}  // namespace

CUfunction compiled_kernel(const Gpu& gpu, const std::string& source, const std::string& kernel) {
  const int architecture = gpu.properties().architecture;
  std::string cubin;  // the driver copies it
  return gpu.kernel(text("sm_{} {}", architecture, source), kernel, [&] {
    cubin = compile(source, architecture);
    return std::string_view(cubin);
  });
}

}  // namespace lossrt::cuda
