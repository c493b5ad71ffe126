// The messages of the field checks.
#include "plans/core/fields.h"

#include <array>

#include "error.h"

namespace lossrt::plans {
namespace {

constexpr int64_t kSizeLimit = int64_t{1} << 62;

[[noreturn]] void overflow(const char* what) {
  fail(LOSSRT_STATUS_SIZE_OVERFLOW,
       "the size of {} overflows: its batches, rows, classes or columns and strides must span less "
       "than 2^62 bytes",
       what);
}

}  // namespace

void check_enum(const char* field, int32_t value, int32_t first, int32_t last) {
  if (value < first || value > last) {
    fail(LOSSRT_STATUS_UNKNOWN_ENUM, "{} is {}; its values are {} to {}", field, value, first,
         last);
  }
}

void check_flag(const char* field, int32_t value) {
  if (value != 0 && value != 1) {
    fail(LOSSRT_STATUS_OUT_OF_RANGE, "{} is {}; it must be 0 or 1", field, value);
  }
}

void check_reserved(int32_t value) {
  if (value != 0) fail(LOSSRT_STATUS_UNKNOWN_FIELD, "reserved is {}; it must be 0", value);
}

void check_range(const char* field, int64_t value, int64_t least, int64_t most) {
  if (value < least) {
    fail(LOSSRT_STATUS_OUT_OF_RANGE, "{} is {}; it must be at least {}", field, value, least);
  }
  if (value > most) {
    fail(LOSSRT_STATUS_OUT_OF_RANGE, "{} is {}; it must be at most {}", field, value, most);
  }
}

void check_number(const char* field, double value, double least, double most) {
  if (!(value >= least && value <= most)) {
    fail(LOSSRT_STATUS_OUT_OF_RANGE, "{} is {}; it must be from {} to {}", field, value, least,
         most);
  }
}

void check_optional_number(const char* field, double value, double least, double most) {
  if (value != 0 && !(value >= least && value <= most)) {
    fail(LOSSRT_STATUS_OUT_OF_RANGE, "{} is {}; it must be 0, or from {} to {}", field, value,
         least, most);
  }
}

int64_t run_extent(const char* field, int64_t given, int64_t planned, int64_t least) {
  if (given == LOSSRT_AS_PLANNED) return planned;
  check_range(field, given, least);
  if (given > planned) {
    fail(LOSSRT_STATUS_INCONSISTENT, "{} is {}; the plan serves at most {}", field, given, planned);
  }
  return given;
}

int64_t checked_product(const char* what, int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product >= kSizeLimit) overflow(what);
  return product;
}

int64_t checked_sum(const char* what, int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum) || sum >= kSizeLimit) overflow(what);
  return sum;
}

void check_dtype(int32_t dtype) { check_enum("dtype", dtype, LOSSRT_DTYPE_F16, LOSSRT_DTYPE_F64); }

std::string_view dtype_name(int32_t dtype) {
  return std::array{"f16", "bf16", "f32", "f64"}.at(dtype - LOSSRT_DTYPE_F16);
}

std::string_view pass_name(int32_t pass) {
  return std::array{"forward", "backward", "fused"}.at(pass);
}

}  // namespace lossrt::plans
