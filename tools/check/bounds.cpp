// Turns a reference value into the interval that lossrt_guarantee promises.
#include "check/bounds.h"

#include <algorithm>
#include <cmath>

#include "check/format.h"
#include "device/elements.h"

namespace lossrt::check {
namespace {

Expected within(double value, double relative, double absolute) {
  if (!std::isfinite(value)) return {value};
  return {value, relative * std::abs(value), absolute};
}

double absolute_of_loss(const lossrt_guarantee& guarantee, const RowReference& row) {
  const double of_lse = guarantee.statistic_absolute;
  const double carried =
      row.z_weight == 0 ? 0 : row.z_weight * (2 * std::abs(row.lse) + of_lse) * of_lse;
  if (row.state != RowState::kKept) return 0;
  return guarantee.loss_absolute * std::max(1.0, row.weighted_mass) + carried;
}

Expected expected_statistic(const lossrt_guarantee& guarantee, const RowReference& row,
                            double value) {
  if (row.state != RowState::kKept) return {value};
  return within(value, guarantee.loss_relative,
                guarantee.loss_absolute + guarantee.statistic_absolute);
}

}  // namespace

bool Expected::admits(double result, int32_t dtype) const {
  if (std::isnan(value)) return std::isnan(result);
  if (std::isinf(result))
    return tools::round_to(dtype, value + std::copysign(bound(), result)) == result;
  return std::abs(result - value) <= bound();
}

Expected Expected::rounded_to(int32_t dtype) const {
  if (bound() == 0 && (value == 0 || !std::isfinite(value))) return *this;
  const Format& format = format_of(dtype);
  const double step = format.unit_roundoff * (std::abs(value) + bound());
  if (step < format.smallest / 2) {
    return {value, relative_part, absolute_part + format.smallest / 2};
  }
  return {value, relative_part + step, absolute_part};
}

void ExpectedSum::add(const Expected& term) {
  value_ += term.value;
  relative_part_ += term.relative_part;
  absolute_part_ += term.absolute_part;
}

Expected ExpectedSum::divided_by(double divisor) const {
  const auto value = static_cast<double>(value_ / divisor);
  if (!std::isfinite(value)) return {value};
  return {value, static_cast<double>(relative_part_ / std::abs(divisor)),
          static_cast<double>(absolute_part_ / std::abs(divisor))};
}

Expected expected_loss(const lossrt_guarantee& guarantee, const RowReference& row) {
  return within(row.loss, guarantee.loss_relative, absolute_of_loss(guarantee, row));
}

Expected expected_z_term(const lossrt_guarantee& guarantee, const RowReference& row) {
  return within(row.z_term, guarantee.loss_relative, absolute_of_loss(guarantee, row));
}

Expected expected_lse(const lossrt_guarantee& guarantee, const RowReference& row) {
  return expected_statistic(guarantee, row, row.lse);
}

Expected expected_entropy(const lossrt_guarantee& guarantee, const RowReference& row) {
  return expected_statistic(guarantee, row, row.entropy);
}

Expected expected_gradient(const lossrt_guarantee& guarantee, const RowReference& row,
                           int64_t index) {
  if (row.state != RowState::kKept) return {row.gradient[index]};
  const double of_terms =
      guarantee.gradient_underflow + (row.terms_can_cancel ? guarantee.gradient_cancellation : 0);
  return within(row.gradient[index], guarantee.gradient_relative,
                guarantee.gradient_of_largest * row.largest_gradient + guarantee.gradient_absolute +
                    of_terms * row.terms + row.z_slope * guarantee.statistic_absolute);
}

Expected expected_loss(const lossrt_guarantee& guarantee, const DivergenceReference& row) {
  if (row.state != RowState::kKept || row.identical) return {row.loss};
  return within(row.loss, guarantee.loss_relative,
                guarantee.statistic_absolute * row.weighted_spread);
}

Expected expected_gradient(const lossrt_guarantee& guarantee, const DivergenceReference& row,
                           int64_t index) {
  if (row.state != RowState::kKept || row.identical) return {row.gradient[index]};
  return within(row.gradient[index], guarantee.gradient_relative,
                guarantee.gradient_absolute +
                    guarantee.gradient_underflow * row.sizes[index].of_underflow +
                    guarantee.gradient_cancellation * row.sizes[index].of_cancellation);
}

Expected expected_loss(const lossrt_guarantee& guarantee, const ElementReference& element) {
  if (element.terms == 0) return {element.loss};
  return within(element.loss, guarantee.loss_relative,
                guarantee.loss_absolute * std::max(1.0, element.weighted_mass));
}

Expected expected_gradient(const lossrt_guarantee& guarantee, const ElementReference& element,
                           double upstream) {
  if (element.terms == 0) return {element.slope};
  const double of_terms = guarantee.gradient_underflow +
                          (element.terms_can_cancel ? guarantee.gradient_cancellation : 0);
  return within(upstream * element.slope, guarantee.gradient_relative,
                guarantee.gradient_absolute + of_terms * element.terms * std::abs(upstream));
}

}  // namespace lossrt::check
