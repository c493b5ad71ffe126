// Tables of bad input, and what a refusal has to say.
#pragma once

#include "lossrt.h"
#include "probe.h"

namespace lossrt::test {

template <typename Subject>
struct Mistake {
  lossrt_status status;
  const char* field;
  void (*make)(Subject&);
};

inline testing::AssertionResult refused(lossrt_status status, lossrt_status expected,
                                        const char* field) {
  if (status == expected) return mentions(lossrt_last_error(), field);
  return testing::AssertionFailure()
         << field << " gave " << lossrt_status_name(status) << ", not "
         << lossrt_status_name(expected) << "; the last error is: " << lossrt_last_error();
}

template <typename Pointer>
void shift(Pointer*& pointer, size_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  pointer = reinterpret_cast<Pointer*>(reinterpret_cast<uintptr_t>(pointer) + bytes);
}

}  // namespace lossrt::test
