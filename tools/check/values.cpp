// Fills a case's inputs and targets with values that strain the arithmetic.
#include "check/values.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>

#include "check/format.h"
#include "check/reference.h"
#include "device/elements.h"

namespace lossrt::check {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Large, but with a square that f32 still holds, as a z-loss needs.
double extreme_of(int32_t dtype) { return std::min(format_of(dtype).largest, 1e15); }

// Faults gather at the two ends of a row.
int64_t draw_class(Random& random, int64_t classes) {
  const int64_t inset = random.magnitude(std::min<int64_t>(classes, 16)) - 1;
  return random.pick<int64_t>({inset, classes - 1 - inset, random.between(0, classes - 1)});
}

// Draws one row. Each family starts from noise and reshapes it.
class RowMaker {
 public:
  RowMaker(const lossrt_cross_entropy_desc& options, Random& random, Values kind,
           std::span<double> logits, int64_t target)
      : options_(options), random_(random), kind_(kind), logits_(logits), target_(target) {}

  void make_logits() {
    const double spread = kind_ == Values::kOrdinary ? random_.pick({0.5, 2.0})
                                                     : random_.pick({0.01, 1.0, 1.0, 4.0, 30.0});
    for (double& logit : logits_) logit = spread * random_.bell();
    if (random_.chance(0.5)) add_spikes(spread);
    if (kind_ == Values::kOrdinary) return;
    (this->*random_.pick({&RowMaker::mask, &RowMaker::offset, &RowMaker::make_confident,
                          &RowMaker::ramp, &RowMaker::tie, &RowMaker::make_extreme}))();
    if (kind_ == Values::kNonFinite && random_.chance(0.2)) spoil();
  }

  void make_soft_targets(std::span<double> targets) {
    const double peak = std::ranges::max(logits_);
    const int64_t family = random_.between(0, 4);
    const bool avoid_masks = kind_ != Values::kNonFinite || random_.chance(0.7);
    for (size_t i = 0; i < targets.size(); ++i) {
      if (family <= 1) targets[i] = random_.uniform();
      if (family == 2) targets[i] = random_.chance(0.05) ? random_.uniform() : 0;
      // The optimum, where the gradient cancels.
      if (family == 3 && std::isfinite(peak)) targets[i] = std::exp(logits_[i] - peak);
      if (std::isnan(targets[i]) || logits_[i] < -1e20 ||
          (avoid_masks && logits_[i] == mask_value_)) {
        targets[i] = std::isinf(logits_[i]) && !avoid_masks ? 0.01 : 0;
      }
    }
    if (family == 2 || family == 4) targets[target_] = 1;
    const double total = std::accumulate(targets.begin(), targets.end(), 0.0);
    if (family == 0 || total == 0) return;  // targets need not sum to 1
    for (double& target : targets) target /= total;
  }

  void spoil() {
    const double bad = random_.pick({kNan, kNan, kInfinity, -kInfinity});
    if (bad == -kInfinity || random_.chance(0.3)) std::ranges::fill(logits_, -kInfinity);
    logits_[any_class()] = bad;
  }

 private:
  [[nodiscard]] int64_t classes() const { return std::ssize(logits_); }
  int64_t any_class() { return draw_class(random_, classes()); }

  // In a long row of like logits, one class dropped or counted twice would stay within the bound.
  void add_spikes(double spread) {
    const double height = std::log(classes()) + spread;
    for (const int64_t at : {int64_t{0}, classes() - 1, any_class(), any_class(), any_class()}) {
      logits_[at] = height + random_.uniform();
    }
  }

  void mask() {
    const bool finite_loss = options_.label_smoothing == 0 || options_.softcap > 0;
    mask_value_ =
        finite_loss
            ? random_.pick({-kInfinity, -kInfinity, -1e4, -format_of(options_.dtype).largest})
            : (kind_ == Values::kNonFinite ? -kInfinity : -1e4);
    const double kept = logits_[target_];
    const double share = random_.pick({0.0, 0.1, 0.9, 1.0});
    const int64_t prefix = share == 0 ? any_class() : 0;
    for (int64_t i = 0; i < classes(); ++i) {
      if (i < prefix || random_.chance(share)) logits_[i] = mask_value_;
    }
    logits_[target_] = kept;
    if (kind_ == Values::kNonFinite && std::isinf(mask_value_)) logits_[any_class()] = mask_value_;
  }

  void offset() {
    const int64_t most = options_.dtype == LOSSRT_DTYPE_F16 ? 15 : 40;
    const double shift = std::ldexp(random_.sign(), static_cast<int>(random_.between(4, most)));
    for (double& logit : logits_) logit += shift;
  }

  void make_confident() {
    const double gap = random_.pick({8.0, 17.0, 30.0, 60.0, 110.0});
    logits_[random_.chance(0.8) ? target_ : any_class()] = std::ranges::max(logits_) + gap;
  }

  // A maximum that rises at every step makes a running sum rescale as often as it can.
  void ramp() {
    const double rise = random_.pick({1e-3, 1.0, 20.0, 300.0, -20.0});
    for (int64_t i = 0; i < classes(); ++i) {
      logits_[i] = rise * static_cast<double>(i) / static_cast<double>(classes());
    }
  }

  void tie() {
    const int64_t levels = random_.pick({0, 1, 3});
    const double base = random_.pick({0.0, -7.0, 0.1});
    for (double& logit : logits_) logit = base + static_cast<double>(random_.between(0, levels));
    if (random_.chance(0.5)) logits_[any_class()] = logits_[any_class()] = base + 5;
  }

  void make_extreme() {
    const double large = extreme_of(options_.dtype);
    const double small = format_of(options_.dtype).smallest;
    const double share = random_.pick({0.01, 1.0});
    for (double& logit : logits_) {
      if (random_.chance(share)) logit = random_.sign() * random_.pick({large, small, 0.0});
    }
  }

  const lossrt_cross_entropy_desc& options_;
  Random& random_;
  Values kind_;
  std::span<double> logits_;
  int64_t target_;
  double mask_value_ = -kInfinity;
};

struct IndexRange {
  int64_t least;
  int64_t most;
};

IndexRange range_of(int32_t target_kind) {
  if (target_kind == LOSSRT_TARGET_INDEX_U8) return {0, UINT8_MAX};
  if (target_kind == LOSSRT_TARGET_INDEX_I32) return {INT32_MIN, INT32_MAX};
  return {INT64_MIN, INT64_MAX};
}

// Sometimes replaces a good target with the ignored one or a bad one that the index type holds.
int64_t draw_index(const CrossEntropyCase& test, Random& random, Values kind, int64_t good) {
  const IndexRange range = range_of(test.options.target_kind);
  const bool keeps_sums_finite = test.options.invalid_target != LOSSRT_INVALID_TARGET_REPORT;
  int64_t index = good;
  if (random.chance(0.1)) {
    index = test.options.ignore_index;
  } else if ((keeps_sums_finite || kind == Values::kNonFinite) && random.chance(0.1)) {
    index = random.pick<int64_t>(
        {-1, test.shape.columns, range.least, range.most, good + (int64_t{1} << 32)});
  }
  const bool names_another_class =
      index != test.options.ignore_index && index >= 0 && index < test.shape.columns;
  return index < range.least || index > range.most || names_another_class ? good : index;
}

// A teacher that the student has all but learnt, which is where a divergence cancels.
void imitate(std::span<const double> student, std::span<double> teacher, Random& random) {
  const double noise = random.pick({0.0, 0.0, 1e-6, 1e-3, 0.1});
  const double shift = random.pick({0.0, 0.0, 3.0, -64.0});
  for (size_t i = 0; i < student.size(); ++i)
    teacher[i] = student[i] + shift + noise * random.bell();
}

// The guarantee does not reach logits as low as the type's lowest. For a finite KL, a class that
// its second argument masks is masked in its first too.
void settle_masks(const lossrt_divergence_desc& options, std::span<double> student,
                  std::span<double> teacher, bool finite) {
  const bool forward = options.loss == LOSSRT_LOSS_FORWARD_KL;
  for (size_t i = 0; i < student.size(); ++i) {
    for (double* logit : {&student[i], &teacher[i]}) {
      if (std::isfinite(*logit)) *logit = std::max(*logit, -extreme_of(options.dtype));
    }
    if (finite && options.loss != LOSSRT_LOSS_JENSEN_SHANNON &&
        (forward ? student[i] : teacher[i]) == -kInfinity) {
      student[i] = teacher[i] = -kInfinity;
    }
  }
}

// An input and its target. Hard ones lie at a kink, or differ little beside their size.
std::pair<double, double> draw_prediction(const lossrt_pointwise_desc& options, Random& random,
                                          bool hard) {
  const double target = random.bell();
  if (!hard) return {target + 2 * random.bell(), target};
  const double kink = options.loss == LOSSRT_LOSS_HUBER ? options.delta : options.beta;
  const double stored = tools::round_to(options.dtype, random.pick({0.0, target, 1000 * target}));
  return {stored + random.sign() * random.pick({0.0, kink, kink * 1.001, kink * 0.999, 1e-5}),
          stored};
}

// Hard ones are confident, up to where the odds underflow, or have a target at which terms cancel.
std::pair<double, double> draw_logit(Random& random, bool hard) {
  if (!hard) return {2 * random.bell(), random.pick({0.0, 1.0, random.uniform()})};
  const double logit = random.uniform(-1, 1) * random.pick({0.0, 1e-6, 4.0, 20.0, 110.0, 800.0});
  return {logit, random.pick({0.0, 0.0, 1.0, 1.0, 1e-3, 0.999, 1 / (1 + std::exp(-logit))})};
}

}  // namespace

Values draw_kind_of_values(Random& random) {
  return random.pick({Values::kOrdinary, Values::kOrdinary, Values::kHard, Values::kHard,
                      Values::kHard, Values::kNonFinite});
}

void fill_values(CrossEntropyCase& test, Random& random, Values kind) {
  const int64_t classes = test.shape.columns;
  const int64_t nameable = std::min(classes - 1, range_of(test.options.target_kind).most) + 1;
  test.input.assign(test.shape.elements(), 0);
  test.targets.assign(test.is_soft() ? test.shape.elements() : 0, 0);
  test.indices.clear();
  for (int64_t row = 0; row < test.shape.all_rows(); ++row) {
    const int64_t target = draw_class(random, nameable);
    RowMaker maker(test.options, random, kind,
                   std::span(test.input).subspan(row * classes, classes), target);
    maker.make_logits();
    bool skipped = !test.row_weights.empty() && test.row_weights[row] == 0;
    if (test.is_soft()) {
      maker.make_soft_targets(std::span(test.targets).subspan(row * classes, classes));
    } else {
      // A case of few rows would otherwise often test nothing but skipping.
      const bool plain = row == 0 && kind != Values::kNonFinite;
      test.indices.push_back(plain ? target : draw_index(test, random, kind, target));
      skipped |= test.indices.back() == test.options.ignore_index;
    }
    if (skipped && random.chance(0.5)) maker.spoil();
  }
}

void fill_values(DivergenceCase& test, Random& random, Values kind) {
  const int64_t classes = test.shape.columns;
  auto plain = tools::initialised(lossrt_cross_entropy_desc_init);
  plain.dtype = test.options.dtype;
  test.input.assign(test.shape.elements(), 0);
  test.targets.assign(test.shape.elements(), 0);
  for (int64_t row = 0; row < test.shape.all_rows(); ++row) {
    const auto student = std::span(test.input).subspan(row * classes, classes);
    const auto teacher = std::span(test.targets).subspan(row * classes, classes);
    const int64_t never_masked = draw_class(random, classes);
    RowMaker makers[] = {{plain, random, kind, student, never_masked},
                         {plain, random, kind, teacher, never_masked}};
    makers[0].make_logits();
    if (kind == Values::kOrdinary || random.chance(0.6)) {
      makers[1].make_logits();
    } else {
      imitate(student, teacher, random);
    }
    settle_masks(test.options, student, teacher, kind != Values::kNonFinite || random.chance(0.5));
    const bool skipped = (!test.row_mask.empty() && test.row_mask[row] == 0) ||
                         (!test.row_weights.empty() && test.row_weights[row] == 0);
    if (skipped && random.chance(0.5)) makers[random.between(0, 1)].spoil();
  }
}

void fill_values(PointwiseCase& test, Random& random, Values kind) {
  const bool regression = is_regression(test.options.loss);
  test.input.resize(test.shape.elements());
  test.targets.resize(test.shape.elements());
  for (size_t i = 0; i < test.input.size(); ++i) {
    const bool hard = kind != Values::kOrdinary && random.chance(0.3);
    std::tie(test.input[i], test.targets[i]) =
        regression ? draw_prediction(test.options, random, hard) : draw_logit(random, hard);
    const bool masked = !test.weights.empty() && test.weights[i % test.weights.size()] == 0;
    if (masked && random.chance(0.5)) test.input[i] = random.pick({kNan, kInfinity});
  }
  if (kind == Values::kOrdinary || test.input.empty() || random.chance(0.5)) return;
  const int64_t at = draw_class(random, std::ssize(test.input));
  const double extreme = random.sign() * extreme_of(test.options.dtype);
  // In f16 this difference overflows unless it is taken in the wider type.
  test.targets[at] = regression ? -extreme : random.pick({0.0, 0.25, 1.0});
  test.input[at] = kind == Values::kHard ? extreme : random.pick({kNan, kInfinity, -kInfinity});
}

}  // namespace lossrt::check
