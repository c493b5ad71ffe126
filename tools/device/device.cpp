// Device, Buffer, Stream and Graph, on the driver for a GPU and on plain C++ for the host.
#include "device/device.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "device/driver.h"

namespace lossrt::tools {
namespace {

constexpr std::align_val_t kBufferAlignment{256};

int32_t parse_ordinal(std::string_view name) {
  if (name == "cuda" || name == "auto") return 0;
  if (constexpr std::string_view prefix = "cuda:"; name.starts_with(prefix)) {
    int32_t ordinal = 0;
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + prefix.size(), end, ordinal);
    if (error == std::errc{} && stop == end && ordinal >= 0) return ordinal;
  }
  throw std::invalid_argument("the device is '" + std::string(name) +
                              "'; it must be auto, host, cuda or cuda:N");
}

bool names_host(std::string_view name) {
  int32_t count = 0;
  return name == "host" || (name == "auto" && lossrt_device_count(&count) != LOSSRT_STATUS_OK);
}

std::shared_ptr<CUctx_st> retain_primary_context(int32_t ordinal) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  driver().Init(0);
  driver().DeviceGet(&device, ordinal);
  driver().DevicePrimaryCtxRetain(&context, device);
  return {context, [device](CUcontext) { driver().DevicePrimaryCtxRelease.unchecked(device); }};
}

// Destruction ignores failures: after a kernel's fault every call fails, and the first has thrown.
template <typename Handle>
OwnedHandle own(CUcontext context, Handle handle, DriverFunction<CUresult (*)(Handle)> destroy) {
  return {reinterpret_cast<void*>(handle),  // NOLINT(performance-no-int-to-ptr)
          [context, destroy](void* owned) {
            if (driver().CtxPushCurrent.unchecked(context) != CUDA_SUCCESS) return;
            destroy.unchecked(reinterpret_cast<Handle>(owned));
            CUcontext popped = nullptr;
            driver().CtxPopCurrent.unchecked(&popped);
          }};
}

CUdeviceptr device_address(const std::byte* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace

Device::Device(std::string_view name) : info_(initialised(lossrt_context_info_init)) {
  lossrt_context context = nullptr;
  if (names_host(name)) {
    require_ok(lossrt_context_create_host(&context));
  } else {
    require_ok(lossrt_context_create_cuda(parse_ordinal(name), &context));
  }
  context_.reset(context);
  require_ok(lossrt_context_get_info(context, &info_));
  if (is_cuda()) cuda_context_ = retain_primary_context(info_.device);
}

std::shared_ptr<CUctx_st> start_cuda(std::string_view name) {
  return names_host(name) ? nullptr : retain_primary_context(parse_ordinal(name));
}

CurrentContext::CurrentContext(CUctx_st* context) : context_(context) {
  if (context_ != nullptr) driver().CtxPushCurrent(context_);
}

CurrentContext::~CurrentContext() {
  if (context_ != nullptr) driver().CtxPopCurrent.unchecked(&context_);
}

Buffer::Buffer(const Device& device, size_t bytes)
    : cuda_context_(device.cuda_context()), size_(bytes) {
  if (bytes == 0) return;
  if (cuda_context_ == nullptr) {
    memory_ = {::operator new(bytes, kBufferAlignment),
               [](void* memory) { ::operator delete(memory, kBufferAlignment); }};
    return;
  }
  const CurrentContext current(cuda_context_);
  CUdeviceptr address = 0;
  driver().MemAlloc(&address, bytes);
  memory_ = own(cuda_context_, address, driver().MemFree);
}

Buffer::Buffer(const Device& device, std::span<const std::byte> contents)
    : Buffer(device, contents.size()) {
  upload(contents);
}

void Buffer::require_inside(size_t offset, size_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) {
    throw std::out_of_range("a copy or fill reaches past the end of its buffer");
  }
}

void Buffer::upload(std::span<const std::byte> bytes, size_t offset) {
  require_inside(offset, bytes.size());
  if (cuda_context_ == nullptr || bytes.empty()) {
    std::ranges::copy(bytes, data() + offset);
    return;
  }
  const CurrentContext current(cuda_context_);
  driver().MemcpyHtoD(device_address(data() + offset), bytes.data(), bytes.size());
}

void Buffer::download(std::span<std::byte> bytes, size_t offset) const {
  require_inside(offset, bytes.size());
  if (cuda_context_ == nullptr || bytes.empty()) {
    std::copy_n(data() + offset, bytes.size(), bytes.data());
    return;
  }
  const CurrentContext current(cuda_context_);
  driver().MemcpyDtoH(bytes.data(), device_address(data() + offset), bytes.size());
}

std::vector<std::byte> Buffer::download() const {
  std::vector<std::byte> bytes(size_);
  download(bytes);
  return bytes;
}

void Buffer::fill(uint8_t value, size_t offset, size_t bytes) {
  require_inside(offset, bytes);
  if (cuda_context_ == nullptr || bytes == 0) {
    std::fill_n(data() + offset, bytes, std::byte{value});
    return;
  }
  const CurrentContext current(cuda_context_);
  driver().MemsetD8(device_address(data() + offset), value, bytes);
}

Stream::Stream(const Device& device) : cuda_context_(device.cuda_context()) {
  if (cuda_context_ == nullptr) return;
  const CurrentContext current(cuda_context_);
  CUstream stream = nullptr;
  // A blocking stream is ordered with the default one, which carries Buffer's copies.
  driver().StreamCreate(&stream, CU_STREAM_DEFAULT);
  stream_ = own(cuda_context_, stream, driver().StreamDestroy);
}

void Stream::synchronize() const {
  if (cuda_context_ == nullptr) return;
  const CurrentContext current(cuda_context_);
  driver().StreamSynchronize(static_cast<CUstream>(get()));
}

std::vector<double> Stream::time_us(int repeats, const std::function<void()>& enqueue) const {
  std::vector<double> times(repeats);
  if (cuda_context_ == nullptr) {
    for (double& time : times) {
      const auto start = std::chrono::steady_clock::now();
      enqueue();
      time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                 .count();
    }
    return times;
  }

  const CurrentContext current(cuda_context_);
  std::vector<OwnedHandle> events(repeats + 1);
  for (OwnedHandle& owned : events) {
    CUevent created = nullptr;
    driver().EventCreate(&created, CU_EVENT_DEFAULT);
    owned = own(cuda_context_, created, driver().EventDestroy);
  }
  const auto event = [&](int index) { return static_cast<CUevent>(events[index].get()); };
  driver().EventRecord(event(0), static_cast<CUstream>(get()));
  for (int i = 0; i < repeats; ++i) {
    enqueue();
    driver().EventRecord(event(i + 1), static_cast<CUstream>(get()));
  }
  synchronize();
  for (int i = 0; i < repeats; ++i) {
    float milliseconds = 0;
    driver().EventElapsedTime(&milliseconds, event(i), event(i + 1));
    times[i] = 1e3 * milliseconds;
  }
  return times;
}

Graph::Graph(const Stream& stream, std::function<void()> enqueue) {
  if (stream.cuda_context() == nullptr) {
    on_host_ = std::move(enqueue);
    return;
  }
  const CurrentContext current(stream.cuda_context());
  auto* const handle = static_cast<CUstream>(stream.get());
  CUgraph graph = nullptr;
  // Global mode is the strictest: it fails if the captured calls allocate or synchronise.
  driver().StreamBeginCapture(handle, CU_STREAM_CAPTURE_MODE_GLOBAL);
  try {
    enqueue();
  } catch (...) {
    driver().StreamEndCapture.unchecked(handle, &graph);
    if (graph != nullptr) driver().GraphDestroy.unchecked(graph);
    throw;
  }
  driver().StreamEndCapture(handle, &graph);
  const OwnedHandle captured = own(stream.cuda_context(), graph, driver().GraphDestroy);
  CUgraphExec executable = nullptr;
  driver().GraphInstantiateWithFlags(&executable, graph, 0);
  executable_ = own(stream.cuda_context(), executable, driver().GraphExecDestroy);
}

void Graph::launch(const Stream& stream) const {
  if (on_host_) {
    on_host_();
    return;
  }
  const CurrentContext current(stream.cuda_context());
  driver().GraphLaunch(static_cast<CUgraphExec>(executable_.get()),
                       static_cast<CUstream>(stream.get()));
}

}  // namespace lossrt::tools
