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

// For a pointer that a refused run must not follow.
inline constexpr int kSomeAddress = 4096;

// The refusal must name the field. One that gives a field a number or an address may list several,
// which are tried in turn.
template <typename Subject>
struct Mistake {
  Mistake(lossrt_status expected, const char* named, void (*edit)(Subject&))
      : status(expected), fields{named}, make(edit) {}
  template <typename Number>
    requires std::is_convertible_v<Number, long double>
  Mistake(lossrt_status expected, const char* listed, Number number)
      : status(expected), fields(split(listed, ' ')), value(number) {}

  // `owner` is the subject, or its part that has the field.
  template <typename Struct>
  void apply(Subject& subject, Struct& owner, const std::string& field) const {
    if (make != nullptr) return make(subject);
    Record record = Record::of(owner);
    record.set(field, value);
    owner = record.as<Struct>();
  }

  lossrt_status status;
  std::vector<std::string> fields;
  void (*make)(Subject&) = nullptr;
  long double value = 0;
};

inline testing::AssertionResult refused(lossrt_status status, lossrt_status expected,
                                        const std::string& field) {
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

template <typename Desc>
void expect_select_refuses(const Device& device, const Desc& good,
                           const std::vector<Mistake<Desc>>& mistakes) {
  ASSERT_NE(select_plan(device.context(), good), nullptr);
  for (const auto& mistake : mistakes) {
    for (const std::string& field : mistake.fields) {
      Desc desc = good;
      mistake.apply(desc, desc, field);
      lossrt_plan plan = nullptr;
      EXPECT_TRUE(refused(Calls<Desc>::kSelect(device.context(), &desc, nullptr, &plan),
                          mistake.status, field));
      EXPECT_EQ(Plan(plan), nullptr);
    }
  }
}

template <typename AnyCase>
void expect_run_refuses(const Device& device, const AnyCase& test,
                        const std::vector<Mistake<Staged<typename AnyCase::Args>>>& mistakes) {
  Prepared prepared(device, test);
  for (const auto& mistake : mistakes) {
    for (const std::string& field : mistake.fields) {
      prepared.restage();
      mistake.apply(prepared.staged, prepared.staged.args, field);
      const auto launches = launches_so_far();
      EXPECT_TRUE(refused(prepared.run(), mistake.status, field));
      EXPECT_EQ(launches_so_far(), launches) << field;
      prepared.arena.download();
      EXPECT_NO_THROW(prepared.arena.require_rest_untouched()) << field;
    }
  }
  prepared.restage();
  EXPECT_EQ(prepared.run(), LOSSRT_STATUS_OK);
  prepared.stream.synchronize();
}

}  // namespace lossrt::test
