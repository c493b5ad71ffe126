// Whole rows, and the two steps of a shard.
#include "host/cross_entropy.h"

#include "host/rows.h"
#include "kernels/cross_entropy/variant.h"

namespace lossrt::host {

using namespace kernels;
using namespace kernels::cross_entropy;

void record_shard(Dtype dtype, const Params& params, const Exchange& exchange) {
  with_element_type(dtype, [&]<class T>(T) {
    using V = Variant<T, kGeneral>;
    for_each_row(params, [&](i64 batch, i64 index) {
      const HostRow<V> host_row(params, batch, index);
      const Row<V>& row = host_row.row;
      const auto target_logit = row.kept && host_row.holds_target(exchange.first_class)
                                    ? host_row.logit(row.target - exchange.first_class)
                                    : not_a_number<RealOf<T>>();
      exchange.leave(params, row.position,
                     Record<V>::of(host_row.statistics(), target_logit, exchange.first_class));
    });
  });
}

Total cross_entropy(Dtype dtype, const Params& params, const Exchange& exchange) {
  return with_element_type(dtype, [&]<class T>(T) {
    using V = Variant<T, kGeneral>;
    return score_rows<V>(params, exchange.first_class, [&](const HostRow<V>& host_row) {
      if (exchange.part_count == 0) return host_row.score();
      Record<V, f64> whole;
      for (int part = 0; part < exchange.part_count; ++part) {
        whole.merge(params, exchange.part<V>(host_row.row.position, part).template as<f64>());
      }
      return whole.template as<RealOf<T>>().score(params, host_row.row);
    });
  });
}

}  // namespace lossrt::host
