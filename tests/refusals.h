// Makes mistakes in a good call one at a time, and expects each to be refused with nothing changed.
#pragma once

#include "fixture.h"
#include "probe.h"

namespace lossrt::test {

inline constexpr lossrt_status kNull = LOSSRT_STATUS_NULL_POINTER;
inline constexpr lossrt_status kTooSmall = LOSSRT_STATUS_STRUCT_TOO_SMALL;
inline constexpr lossrt_status kEnum = LOSSRT_STATUS_UNKNOWN_ENUM;
inline constexpr lossrt_status kRange = LOSSRT_STATUS_OUT_OF_RANGE;
inline constexpr lossrt_status kInconsistent = LOSSRT_STATUS_INCONSISTENT;
inline constexpr lossrt_status kOverflow = LOSSRT_STATUS_SIZE_OVERFLOW;
inline constexpr lossrt_status kMisaligned = LOSSRT_STATUS_MISALIGNED_POINTER;
inline constexpr lossrt_status kOverlap = LOSSRT_STATUS_OVERLAPPING_BUFFERS;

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

inline void* writable(const void* pointer) { return const_cast<void*>(pointer); }

template <typename AnyDesc>
void expect_select_refuses(const Device& device, const AnyDesc& good,
                           std::initializer_list<Mistake<AnyDesc>> list) {
  ASSERT_NE(select_plan(device.context(), good), nullptr);
  for (const auto& [status, field, make] : list) {
    AnyDesc desc = good;
    make(desc);
    lossrt_plan plan = nullptr;
    EXPECT_TRUE(refused(tools::Calls<AnyDesc>::select(device.context(), &desc, nullptr, &plan),
                        status, field));
    EXPECT_EQ(Plan(plan), nullptr);
  }
}

template <typename AnyCase>
using StagedFor = Staged<typename tools::Calls<typename AnyCase::Desc>::Args>;

template <typename AnyCase>
void expect_run_refuses(const Device& device, const AnyCase& test,
                        std::initializer_list<Mistake<StagedFor<AnyCase>>> list) {
  Prepared prepared(device, test);
  for (const auto& [status, field, make] : list) {
    prepared.restage();
    make(prepared.staged);
    const auto launches = launches_so_far();
    EXPECT_TRUE(refused(prepared.run(), status, field));
    EXPECT_EQ(launches_so_far(), launches) << field;
    prepared.arena.download();
    EXPECT_NO_THROW(prepared.arena.require_rest_untouched()) << field;
  }
  prepared.restage();
  EXPECT_EQ(prepared.run(), LOSSRT_STATUS_OK);
  prepared.stream.synchronize();
}

}  // namespace lossrt::test
