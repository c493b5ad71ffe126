// A library's calls, under the driver's lock and rules.
#include "simulator/libraries.h"

#include "simulator/driver.h"

namespace lossrt::simulator {
namespace {

void start(int* device) {
  require_no_barring_capture();
  *device = current_context().device;
}

void launch(int device, CUstream stream, Work* work) {
  const Context& context = current_context();
  if (context.device != device || context_of(stream).id != context.id) {
    refuse(CUDA_ERROR_INVALID_CONTEXT, "the library's handle or the stream is of another context");
  }
  enqueue(stream, [run = std::move(*work)] {
    run();
    ++driver().counts.launches;
  });
}

}  // namespace

int start_library() {
  int device = -1;
  call<start, true>(&device);
  return device;
}

bool launch_library_work(int device, CUstream stream, std::function<void()> work) {
  return call<launch, true>(device, stream, &work) == CUDA_SUCCESS;
}

}  // namespace lossrt::simulator
