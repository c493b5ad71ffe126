// A stack that can be left and resumed, with AddressSanitizer told of each switch.
#pragma once

#include <cstddef>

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
  void* stack_pointer_ = nullptr;
};

}  // namespace lossrt::simulator
