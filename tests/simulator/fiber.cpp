// Fiber stacks, and the switch between them.
#include "simulator/fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include <cstdint>
#include <new>

#if !defined(LOSSRT_FIBER_UCONTEXT)
// Pushes the callee-saved registers, stores the stack pointer in *from, and pops them from `to`.
// swapcontext would also save the signal mask, with a system call.
extern "C" void lossrt_switch_stack(void** from, void* to);

asm(R"(
  .pushsection .text
  .type lossrt_switch_stack, @function
lossrt_switch_stack:
  .irp register, rbp, rbx, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbx, rbp
  pop %\register
  .endr
  ret
  .size lossrt_switch_stack, . - lossrt_switch_stack
  .popsection
)");
#endif

namespace lossrt::simulator {
namespace {

// Only touched pages cost memory. A sanitizer's report is written from this stack too.
constexpr std::size_t kStackBytes = 256 << 10;
constexpr std::size_t kGuardBytes = 64 << 10;  // a multiple of every page size

Fiber* leaving = nullptr;
Fiber* entering = nullptr;

}  // namespace

Fiber::Fiber(void (*body)())
    : body_(body),
      mapping_(mmap(nullptr, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)),
      stack_bytes_(kStackBytes) {
  if (mapping_ == MAP_FAILED || mprotect(mapping_, kGuardBytes, PROT_NONE) != 0) {
    throw std::bad_alloc();
  }
  char* const bottom = static_cast<char*>(mapping_) + kGuardBytes;
  stack_bottom_ = bottom;
#if defined(LOSSRT_FIBER_UCONTEXT)
  getcontext(&context_);
  context_.uc_stack.ss_sp = bottom;
  context_.uc_stack.ss_size = kStackBytes;
  makecontext(&context_, start, 0);
#else
  // Stacks that all began at one offset in their pages would compete for the same cache sets.
  static std::size_t stagger = 0;
  stagger = (stagger + 320) % 4096;
  // The first switch pops zeros and returns into start(), whose own return address is null.
  auto* const top = reinterpret_cast<std::uintptr_t*>(bottom + kStackBytes - stagger);
  top[-2] = reinterpret_cast<std::uintptr_t>(&start);
  stack_pointer_ = top - 8;
#endif
}

Fiber::~Fiber() {
  if (mapping_ != nullptr) munmap(mapping_, kGuardBytes + kStackBytes);
}

void Fiber::switch_to(Fiber& next) {
  leaving = this;
  entering = &next;
  __sanitizer_start_switch_fiber(&fake_stack_, next.stack_bottom_, next.stack_bytes_);
#if defined(LOSSRT_FIBER_UCONTEXT)
  swapcontext(&context_, &next.context_);
#else
  lossrt_switch_stack(&stack_pointer_, next.stack_pointer_);
#endif
  finish_switch();
}

void Fiber::start() {
  entering->finish_switch();
  entering->body_();
}

// This is also where a host thread's fiber learns the bounds of its stack.
void Fiber::finish_switch() {
  __sanitizer_finish_switch_fiber(fake_stack_, &leaving->stack_bottom_, &leaving->stack_bytes_);
}

}  // namespace lossrt::simulator
