// Fiber stacks, and the switch between them.
#include "simulator/fiber.h"

#include <sanitizer/common_interface_defs.h>
#include <sys/mman.h>

#include <cstdint>
#include <new>

// Pushes the callee-saved registers, stores the stack pointer in *from, and pops them from `to`.
// swapcontext would also save the signal mask, with a system call.
extern "C" void lossrt_switch_stack(void** from, void* to);

#if defined(__x86_64__)
// In words: the saved frame, with a null return address above it for a new fiber, and the place in
// it of the address that the switch returns to.
constexpr int kFirstFrameWords = 8;
constexpr int kResumeWord = 6;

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
#else  // AArch64, the only other processor that CUDA runs on
constexpr int kFirstFrameWords = 20;
constexpr int kResumeWord = 11;

asm(R"(
  .pushsection .text
  .balign 4
  .type lossrt_switch_stack, %function
lossrt_switch_stack:
  .macro lossrt_each_saved_pair move
  \move x19, x20, [sp, 0]
  \move x21, x22, [sp, 16]
  \move x23, x24, [sp, 32]
  \move x25, x26, [sp, 48]
  \move x27, x28, [sp, 64]
  \move x29, x30, [sp, 80]
  \move d8, d9, [sp, 96]
  \move d10, d11, [sp, 112]
  \move d12, d13, [sp, 128]
  \move d14, d15, [sp, 144]
  .endm
  sub sp, sp, 160
  lossrt_each_saved_pair stp
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  lossrt_each_saved_pair ldp
  add sp, sp, 160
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
  // Stacks that all began at one offset in their pages would compete for the same cache sets.
  static std::size_t stagger = 0;
  stagger = (stagger + 320) % 4096;
  // The first switch pops zeros and returns into start().
  auto* const top = reinterpret_cast<std::uintptr_t*>(bottom + kStackBytes - stagger);
  std::uintptr_t* const frame = top - kFirstFrameWords;
  frame[kResumeWord] = reinterpret_cast<std::uintptr_t>(&start);
  stack_pointer_ = frame;
}

Fiber::~Fiber() {
  if (mapping_ != nullptr) munmap(mapping_, kGuardBytes + kStackBytes);
}

void Fiber::switch_to(Fiber& next) {
  leaving = this;
  entering = &next;
  __sanitizer_start_switch_fiber(&fake_stack_, next.stack_bottom_, next.stack_bytes_);
  lossrt_switch_stack(&stack_pointer_, next.stack_pointer_);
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
