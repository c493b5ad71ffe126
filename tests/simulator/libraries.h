// What the simulated driver does for a stand-in of a CUDA library.
#pragma once

#include <cuda.h>

#include <functional>

#pragma GCC visibility push(default)
namespace lossrt::simulator {

// The current context's device, or -1 if there is none or a capture bars loading.
int start_library();

// Counts as a launch. Fails unless the stream is of the current context, and that of the device.
bool launch_library_work(int device, CUstream stream, std::function<void()> work);

}  // namespace lossrt::simulator
#pragma GCC visibility pop
