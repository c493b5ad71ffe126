// One element at a time, with the kernels' own formulas.
#include "host/pointwise.h"

#include "host/compensated_sum.h"
#include "lossrt.h"

namespace lossrt::host {
namespace {

using namespace kernels;
using namespace kernels::pointwise;

template <class Variant, class T = Variant::Element>
Total score_all(const Params& params) {
  using Real = RealOf<T>;
  const Real factor = params.loss.gradient_factor<T>(params.loss.divisor.given<Real>());
  CompensatedSum loss;
  for (i64 row = 0; row < params.rows; ++row) {
    for (i64 column = 0; column < params.columns; ++column) {
      loss.add(score_elements<Variant, true>(
          params, row, column, load_pack<1>(params.input.at<T>(row, column)),
          load_pack<1>(params.targets.at<T>(row, column)), factor));
    }
  }
  return {loss.value(), 0};
}

}  // namespace

Total pointwise(int loss, Dtype dtype, const Params& params) {
  return with_element_type(dtype, [&]<class T>(T) {
#define LOSSRT_DISPATCH(name, Functor, value)                                               \
  if (loss == (value)) {                                                                    \
    return params.gradient.data != nullptr ? score_all<Variant<Functor, T, true>>(params)   \
                                           : score_all<Variant<Functor, T, false>>(params); \
  }
    LOSSRT_POINTWISE_LOSSES(LOSSRT_DISPATCH)
#undef LOSSRT_DISPATCH
    return Total{};
  });
}

}  // namespace lossrt::host
