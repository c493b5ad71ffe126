// A stack that can be left and resumed, with AddressSanitizer told of each switch.
#pragma once

#include <cstddef>

#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(LOSSRT_FIBER_UCONTEXT)
#define LOSSRT_FIBER_UCONTEXT
#endif
#if defined(LOSSRT_FIBER_UCONTEXT)
#include <ucontext.h>
#endif

namespace lossrt::simulator {

class Fiber {
 public:
  // Stands for the stack of whichever host thread switches away from it.
  Fiber() = default;
  // Has a stack of its own, and starts in `body`, which must not return.
  explicit Fiber(void (*body)());
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Leaves this fiber, which is running, and returns when another switches back to it. Only one
  // host thread at a time may use fibers.
  void switch_to(Fiber& next);

 private:
  static void start();
  void finish_switch();

  void (*body_)() = nullptr;
  void* mapping_ = nullptr;
  const void* stack_bottom_ = nullptr;
  std::size_t stack_bytes_ = 0;
  void* fake_stack_ = nullptr;
#if defined(LOSSRT_FIBER_UCONTEXT)
  ucontext_t context_{};
#else
  void* stack_pointer_ = nullptr;
#endif
};

}  // namespace lossrt::simulator
