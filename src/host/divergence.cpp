// Each divergence in each dtype, through the host's walk.
#include "host/divergence.h"

#include "host/rows.h"
#include "kernels/divergence/variant.h"

namespace lossrt::host {

using namespace kernels;
using namespace kernels::divergence;

Total divergence(Kind kind, Dtype dtype, const Params& params) {
  return with_element_type(dtype, [&]<class T>(T) {
    const auto score = [](const auto& host_row) { return host_row.score(); };
    switch (kind) {
#define LOSSRT_CASE(name, of_kind, loss) \
  case of_kind: return score_rows<Variant<T, of_kind>>(params, 0, score);
      LOSSRT_DIVERGENCES(LOSSRT_CASE)
#undef LOSSRT_CASE
    }
    return Total{};
  });
}

}  // namespace lossrt::host
