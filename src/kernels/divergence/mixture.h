// Jensen-Shannon's second round: with both softmaxes known, each side's KL from their mixture.
#pragma once

#include "kernels/divergence/params.h"

namespace lossrt::kernels::divergence {

// N classes of one row.
template <class Real, int N>
struct Chunk {
  Array<Real, N> student;
  Array<Real, N> teacher;

  // Makes elements from `count` on count for nothing.
  LOSSRT_DEVICE void mask_from(int count) {
    LOSSRT_UNROLL
    for (int i = 1; i < N; ++i) {
      if (i >= count) student[i] = teacher[i] = -infinity<Real>();
    }
  }
};

// One class of a row. All is relative to the likelier side, so nothing overflows, and where the two
// agree the logarithms are exactly 0. Logarithms are to base 2.
template <class Real>
struct MixedClass {
  Real likelier;  // its probability
  Real ratio;     // of the other side's to it
  Real log_ratio;
  Real log_mixture;  // of the mixture's probability to it
  bool student_is_likelier;

  LOSSRT_DEVICE Real of_likelier() const { return -likelier * log_mixture; }
  LOSSRT_DEVICE Real of_other() const { return likelier * ratio * (log_ratio - log_mixture); }
};

template <class Real>
struct Mixture {
  Real student_top;
  Real teacher_top;
  Real student_log_total;
  Real teacher_log_total;
  Real exponent_scale;
  Real student_share;
  Real teacher_share;

  Mixture() = default;
  LOSSRT_DEVICE Mixture(const Params& params, Real top_of_student, Real student_total,
                        Real top_of_teacher, Real teacher_total)
      : student_top(top_of_student),
        teacher_top(top_of_teacher),
        student_log_total(log2(student_total)),
        teacher_log_total(log2(teacher_total)),
        exponent_scale(params.exponent_scale.as<Real>()),
        student_share(params.student_share.as<Real>()),
        teacher_share(params.teacher_share.as<Real>()) {}

  LOSSRT_DEVICE MixedClass<Real> operator()(Real student, Real teacher) const {
    const Real log_student =
        multiply_add(student - student_top, exponent_scale, -student_log_total);
    const Real log_teacher =
        multiply_add(teacher - teacher_top, exponent_scale, -teacher_log_total);
    MixedClass<Real> mixed;
    mixed.student_is_likelier = log_student > log_teacher;
    mixed.likelier = exp2(mixed.student_is_likelier ? log_student : log_teacher);
    // If both mask the class, the difference is NaN.
    mixed.log_ratio = larger(Real{kVanishingExponent}, -abs(log_student - log_teacher));
    mixed.ratio = exp2(mixed.log_ratio);
    const Real other_share = mixed.student_is_likelier ? teacher_share : student_share;
    mixed.log_mixture = log2(multiply_add(other_share, mixed.ratio - 1, Real{1}));
    return mixed;
  }
};

// In bits.
template <class Real>
struct MixtureSums {
  using Number = Real;

  Real student = 0;
  Real teacher = 0;

  template <int N, class ClassOf>
  LOSSRT_DEVICE void absorb(const Mixture<Real>& mixture, const Chunk<Real, N>& chunk, ClassOf) {
    MixtureSums part;
    LOSSRT_UNROLL
    for (int i = 0; i < N; ++i) {
      const MixedClass<Real> mixed = mixture(chunk.student[i], chunk.teacher[i]);
      part.student += mixed.student_is_likelier ? mixed.of_likelier() : mixed.of_other();
      part.teacher += mixed.student_is_likelier ? mixed.of_other() : mixed.of_likelier();
    }
    add(part);
  }

  LOSSRT_DEVICE void align(const Params&, int) {}
  LOSSRT_DEVICE void merge(const Params&, const MixtureSums& other) { add(other); }

  LOSSRT_DEVICE void add(const MixtureSums& other) {
    student += other.student;
    teacher += other.teacher;
  }

  template <class To = Real, class Convert>
  LOSSRT_DEVICE MixtureSums<To> map(Convert convert) const {
    return {static_cast<To>(convert(student)), static_cast<To>(convert(teacher))};
  }

  template <class To = Real>
  LOSSRT_DEVICE MixtureSums<To> as() const {
    return map<To>([](Real field) { return field; });
  }
};

}  // namespace lossrt::kernels::divergence
