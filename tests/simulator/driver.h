// The simulated driver's objects, and the rules that its calls share. One lock serialises all
// calls, and work runs before the call that enqueues it returns.
#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <climits>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "simulator/inspection.h"

namespace lossrt::simulator {

// Thrown to end a driver call with an error.
struct Refusal {
  CUresult result;
};

// A reason marks a mistake of the caller's, and goes to stderr. An answer that a sound caller may
// get, such as "no device", has none.
[[noreturn]] void refuse(CUresult result, std::string_view reason = {});

// What a pointer argument points to.
template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) refuse(CUDA_ERROR_INVALID_VALUE, "a required pointer is null");
  return *pointer;
}

// Owns the objects of one kind. A handle is its object's address, and is checked before each use.
template <class Handle, class Object, CUresult kInvalid = CUDA_ERROR_INVALID_HANDLE>
class Handles {
 public:
  Handle add(Object object) {
    auto owned = std::make_unique<Object>(std::move(object));
    const auto handle = reinterpret_cast<Handle>(owned.get());
    objects_.emplace(handle, std::move(owned));
    return handle;
  }
  bool contains(Handle handle) const { return objects_.contains(handle); }
  Object& at(Handle handle) {
    const auto found = objects_.find(handle);
    if (found == objects_.end())
      refuse(kInvalid, "the handle is null, destroyed or of another kind");
    return *found->second;
  }
  void remove(Handle handle) {
    at(handle);
    objects_.erase(handle);
  }
  auto begin() { return objects_.begin(); }
  auto end() { return objects_.end(); }

 private:
  std::map<Handle, std::unique_ptr<Object>> objects_;
};

struct Context {
  CUcontext handle = nullptr;
  unsigned long long id = 0;
  int device = 0;
  int multiprocessors = 0;
  // Of a green context, which shares that one's kernels, and launches clusters of at most 2.
  unsigned long long primary_id = 0;

  bool is_green() const { return primary_id != 0; }
  unsigned long long code_id() const { return is_green() ? primary_id : id; }
};

struct Driver {
  std::mutex mutex;
  bool initialised = false;
  Counts counts;
  std::deque<LaunchRecord> launches;
  Order order = Order::kAlternating;
};

Driver& driver();

// ---- contexts.cpp

Context& context_at(CUcontext handle);
Context& current_context();

// ---- streams.cpp

using Work = std::function<void()>;

// The null, legacy and per-thread streams belong to the current context.
Context& context_of(CUstream stream);
// Runs the work now, or adds it to the graph that the stream is capturing.
void enqueue(CUstream stream, Work work);
// Refuses, as the driver does for allocation, while a capture bars this thread from such calls.
void require_no_barring_capture();
void synchronize_stream(CUstream stream);

// ---- The symbol table

// One signature of a call, which cuGetProcAddress gives for the versions in [since, until).
struct Symbol {
  std::string_view name;
  int since;
  int until;
  void* address;
};

std::vector<Symbol> device_symbols();
std::vector<Symbol> context_symbols();
std::vector<Symbol> stream_symbols();
std::vector<Symbol> memory_symbols();
std::vector<Symbol> kernel_symbols();

// Makes a driver call of a function that returns nothing and may refuse.
template <auto kFunction, bool kNeedsInit, class... Args>
CUresult call(Args... args) {
  const std::scoped_lock lock(driver().mutex);
  if (kNeedsInit && !driver().initialised) return CUDA_ERROR_NOT_INITIALIZED;
  try {
    kFunction(args...);
    return CUDA_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.result;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

// The cast checks the function against the toolkit's signature for that version.
#define LOSSRT_SYMBOL_ENTRY(name, Pointer, since, until, function, needs_init)                    \
  Symbol {                                                                                        \
    name, since, until, reinterpret_cast<void*>(static_cast<Pointer>(call<function, needs_init>)) \
  }
#define LOSSRT_SYMBOL(name, since, function) \
  LOSSRT_SYMBOL_ENTRY(#name, PFN_##name##_v##since, since, INT_MAX, function, true)
#define LOSSRT_SYMBOL_UNTIL(name, since, until, function) \
  LOSSRT_SYMBOL_ENTRY(#name, PFN_##name##_v##since, since, until, function, true)
#define LOSSRT_SYMBOL_BEFORE_INIT(name, since, function) \
  LOSSRT_SYMBOL_ENTRY(#name, PFN_##name##_v##since, since, INT_MAX, function, false)

}  // namespace lossrt::simulator
