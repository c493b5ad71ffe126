// Opens libcuda.so.1 and fills the table of driver functions.
#include "device/driver.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace lossrt::tools {
namespace {

Driver open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error("no CUDA driver: libcuda.so.1 does not load");
  const auto look_up =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(dlsym(library, "cuGetProcAddress_v2"));
  if (look_up == nullptr) throw std::runtime_error("the CUDA driver is older than 12.0");

  const auto resolve = [&](auto& function, const char* name, int version) {
    void* address = nullptr;
    look_up(name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
    function = {name, reinterpret_cast<decltype(function.pointer)>(address)};
  };
  Driver table;
#define LOSSRT_RESOLVE(function, version) resolve(table.function, "cu" #function, version);
  LOSSRT_TOOLS_DRIVER_FUNCTIONS(LOSSRT_RESOLVE)
#undef LOSSRT_RESOLVE
  return table;
}

}  // namespace

const Driver& driver() {
  static const Driver table = open_driver();
  return table;
}

void throw_driver_error(const char* function, CUresult result) {
  const char* name = nullptr;
  driver().GetErrorName.unchecked(result, &name);
  throw std::runtime_error(std::string(function) +
                           " failed: " + (name != nullptr ? name : std::to_string(result)));
}

}  // namespace lossrt::tools
