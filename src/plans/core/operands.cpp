// The rules for null pointers, alignment and overlap.
#include "plans/core/operands.h"

#include <algorithm>

#include "error.h"
#include "plans/core/workspace.h"

namespace lossrt::plans {
namespace {

uintptr_t begin_of(const Operand& operand) { return reinterpret_cast<uintptr_t>(operand.data); }
uintptr_t end_of(const Operand& operand) { return begin_of(operand) + operand.layout.bytes; }

// Returns whether the run touches it.
bool check_pointer(const Operand& operand) {
  if (!operand.checked) return false;
  if (operand.use == LOSSRT_OPERAND_REFUSED && operand.data != nullptr) {
    fail(LOSSRT_STATUS_INCONSISTENT, "{} must be null, as {}", operand.name, operand.reason);
  }
  if (operand.layout.bytes == 0) return false;
  if (operand.use == LOSSRT_OPERAND_REQUIRED && operand.data == nullptr) {
    fail(LOSSRT_STATUS_NULL_POINTER, "{} is null; {}", operand.name, operand.reason);
  }
  if (operand.data == nullptr) return false;
  if ((begin_of(operand) & (operand.alignment() - 1)) != 0) {
    fail(LOSSRT_STATUS_MISALIGNED_POINTER, "{} is {:#x}; it must be aligned to {} bytes",
         operand.name, begin_of(operand), operand.alignment());
  }
  if (end_of(operand) < begin_of(operand)) {
    fail(LOSSRT_STATUS_SIZE_OVERFLOW, "{} is {:#x}; its {} bytes overflow the address space",
         operand.name, begin_of(operand), operand.layout.bytes);
  }
  return true;
}

void check_workspace(const void* workspace, size_t given, uint64_t needed) {
  if (workspace == nullptr) {
    fail(LOSSRT_STATUS_WORKSPACE_MISSING, "workspace is null; the plan needs {} bytes", needed);
  }
  if (given < needed) {
    fail(LOSSRT_STATUS_WORKSPACE_TOO_SMALL, "workspace_bytes is {}; the plan needs {}", given,
         needed);
  }
  if (kernels::misalignment(workspace, kWorkspaceAlignment) != 0) {
    fail(LOSSRT_STATUS_WORKSPACE_MISALIGNED, "workspace is {:#x}; it must be aligned to {} bytes",
         reinterpret_cast<uintptr_t>(workspace), kWorkspaceAlignment);
  }
}

void check_apart(const Operand& a, const Operand& b) {
  if ((a.written || b.written) && begin_of(a) < end_of(b) && begin_of(b) < end_of(a) &&
      a.shares_with != &b && b.shares_with != &a) {
    fail(LOSSRT_STATUS_OVERLAPPING_BUFFERS,
         "{} [{:#x}, {:#x}) overlaps {} [{:#x}, {:#x}); only a gradient may share memory, with "
         "its input, at the same address and strides",
         a.name, begin_of(a), end_of(a), b.name, begin_of(b), end_of(b));
  }
}

}  // namespace

const Operand& Operands::at(size_t offset) const {
  return operands_.at(std::ranges::find(all(), offset, &Operand::offset) - all().begin());
}

void Operands::check(const void* workspace, size_t given_bytes, uint64_t needed_bytes) const {
  std::array<const Operand*, std::tuple_size_v<decltype(operands_)> + 1> touched;
  size_t count = 0;
  for (const Operand& operand : all()) {
    if (check_pointer(operand)) touched[count++] = &operand;
  }
  const Operand of_plan{"workspace", 0, workspace,
                        Layout::dense(LOSSRT_ELEMENT_BYTES, static_cast<int64_t>(needed_bytes)),
                        true};
  if (needed_bytes != 0) check_workspace(workspace, given_bytes, needed_bytes);
  if (check_pointer(of_plan)) touched[count++] = &of_plan;
  for (size_t i = 0; i < count; ++i) {
    for (size_t j = 0; j < i; ++j) check_apart(*touched[i], *touched[j]);
  }
}

void Operands::check_repeatable() const {
  for (const Operand& operand : all()) {
    if (operand.shares_with != nullptr) {
      fail(LOSSRT_STATUS_INCONSISTENT, "tuning repeats the run, so it cannot take a {} in place",
           operand.name);
    }
    if (operand.accumulates != nullptr && operand.data != nullptr) {
      fail(LOSSRT_STATUS_INCONSISTENT, "tuning repeats the run, so it cannot take {}",
           operand.accumulates);
    }
  }
}

}  // namespace lossrt::plans
