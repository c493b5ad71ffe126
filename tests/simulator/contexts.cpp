// The driver calls on contexts, and each host thread's stack of them.
#include <array>

#include "simulator/devices.h"
#include "simulator/driver.h"

namespace lossrt::simulator {
namespace {

struct Primary {
  CUcontext context = nullptr;
  int references = 0;
};

auto& contexts = *new Handles<CUcontext, Context, CUDA_ERROR_INVALID_CONTEXT>;
std::array<Primary, kDeviceCount> primaries;
unsigned long long last_id = 0;

// Trivially destructible, because a client's static destructors run after this thread's own.
thread_local std::array<CUcontext, 64> stack;
thread_local std::size_t depth = 0;

CUcontext add_context(CUdevice device) {
  device_at(device);
  CUcontext handle = contexts.add(
      {.id = ++last_id, .device = device, .multiprocessors = Device::kMultiprocessors});
  contexts.at(handle).handle = handle;
  return handle;
}

Primary& primary_of(CUdevice device) {
  device_at(device);
  return primaries[device];
}

void retain_primary(CUcontext* context, CUdevice device) {
  Primary& primary = primary_of(device);
  if (primary.context == nullptr) primary.context = add_context(device);
  required(context) = primary.context;
  ++primary.references;
}

// The last release resets the context: its handle stays, but all that was made in it is void.
void release_primary(CUdevice device) {
  Primary& primary = primary_of(device);
  if (primary.references == 0) refuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
  if (--primary.references == 0) contexts.at(primary.context).id = ++last_id;
}

void push(CUcontext context) {
  contexts.at(context);
  if (depth == stack.size()) refuse(CUDA_ERROR_OUT_OF_MEMORY, "contexts are pushed and not popped");
  stack[depth++] = context;
}

void pop(CUcontext* context) {
  if (depth == 0) refuse(CUDA_ERROR_INVALID_CONTEXT, "there is no context to pop");
  --depth;
  if (context != nullptr) *context = stack[depth];
}

void get_current(CUcontext* context) { required(context) = depth > 0 ? stack[depth - 1] : nullptr; }

void create(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  required(context) = add_context(device);
  push(*context);
}

void destroy(CUcontext context) {
  if (primaries[contexts.at(context).device].context == context) {
    refuse(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released, not destroyed");
  }
  contexts.remove(context);
  if (depth > 0 && stack[depth - 1] == context) --depth;
}

void get_device(CUdevice* device) { required(device) = current_context().device; }

void get_id(CUcontext context, unsigned long long* id) {
  required(id) = (context != nullptr ? context_at(context) : current_context()).id;
}

void get_resource(CUcontext context, CUdevResource* resource, CUdevResourceType type) {
  required(resource).type = type;
  resource->sm.smCount = context_at(context).multiprocessors;
}

void get_device_resource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
  get_resource(primary_of(device).context, resource, type);
}

// Whatever is asked for, a group is half of the GPU.
void split_resource(CUdevResource* result, unsigned* groups, const CUdevResource* whole,
                    CUdevResource* /*remaining*/, unsigned /*flags*/, unsigned /*least*/) {
  required(result) = required(whole);
  result->sm.smCount /= 2;
  required(groups) = 1;
}

void describe_resource(CUdevResourceDesc* desc, CUdevResource* resource, unsigned /*count*/) {
  required(desc) = reinterpret_cast<CUdevResourceDesc>(resource);
}

// A green context's two handles are the same here.
void create_green(CUgreenCtx* green, CUdevResourceDesc desc, CUdevice device, unsigned /*flags*/) {
  Context& context = contexts.at(add_context(device));
  context.multiprocessors = static_cast<int>(reinterpret_cast<CUdevResource*>(desc)->sm.smCount);
  context.primary_id = context_at(primary_of(device).context).id;
  required(green) = reinterpret_cast<CUgreenCtx>(context.handle);
}

void from_green(CUcontext* context, CUgreenCtx green) {
  required(context) = context_at(reinterpret_cast<CUcontext>(green)).handle;
}

}  // namespace

Context& context_at(CUcontext handle) {
  Context& context = contexts.at(handle);
  const Primary& primary = primaries[context.device];
  if (primary.context == handle && primary.references == 0) {
    refuse(CUDA_ERROR_INVALID_CONTEXT, "the primary context has been released");
  }
  return context;
}

Context& current_context() {
  if (depth == 0) refuse(CUDA_ERROR_INVALID_CONTEXT);
  return context_at(stack[depth - 1]);
}

std::vector<Symbol> context_symbols() {
  return {
      LOSSRT_SYMBOL(cuDevicePrimaryCtxRetain, 7000, retain_primary),
      LOSSRT_SYMBOL(cuDevicePrimaryCtxRelease, 11000, release_primary),
      LOSSRT_SYMBOL_UNTIL(cuCtxCreate, 3020, 11040, create),
      LOSSRT_SYMBOL(cuCtxDestroy, 4000, destroy),
      LOSSRT_SYMBOL(cuCtxPushCurrent, 4000, push),
      LOSSRT_SYMBOL(cuCtxPopCurrent, 4000, pop),
      LOSSRT_SYMBOL(cuCtxGetCurrent, 4000, get_current),
      LOSSRT_SYMBOL_UNTIL(cuCtxGetDevice, 2000, 13000, get_device),
      LOSSRT_SYMBOL(cuCtxGetDevResource, 12040, get_resource),
      LOSSRT_SYMBOL(cuDeviceGetDevResource, 12040, get_device_resource),
      LOSSRT_SYMBOL(cuDevSmResourceSplitByCount, 12040, split_resource),
      LOSSRT_SYMBOL(cuDevResourceGenerateDesc, 12040, describe_resource),
      LOSSRT_SYMBOL(cuGreenCtxCreate, 12040, create_green),
      LOSSRT_SYMBOL(cuCtxFromGreenCtx, 12040, from_green),
      LOSSRT_SYMBOL(cuCtxGetId, 12000, get_id),
  };
}

}  // namespace lossrt::simulator
