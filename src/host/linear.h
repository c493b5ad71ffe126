// The small kernels of a loss from hidden states on the CPU. `dtype` is the plan's.
#pragma once

#include "host/compensated_sum.h"
#include "kernels/products/convert.h"
#include "kernels/products/row_factors.h"

namespace lossrt::host {

inline void convert(kernels::Dtype dtype, const kernels::products::ConvertParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    params.with_types<T>([&]<class From, class To>(From zero, To) {
      for (kernels::i64 row = 0; row < params.to.rows; ++row) {
        for (kernels::i64 column = 0; column < params.to.columns; ++column) {
          const From value = params.from.data ? *params.from.at<From>(row, column) : zero;
          *params.to.at<To>(row, column) = kernels::round_to<To>(kernels::widen(value));
        }
      }
    });
  });
}

inline void write_upstreams(kernels::Dtype dtype, const kernels::products::RowParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    const kernels::products::RowFactors<T> rows{params};
    rows.write_upstreams(rows.survey(0, 1), 0, 1);
  });
}

inline kernels::Total finish_rows(kernels::Dtype dtype,
                                  const kernels::products::RowParams& params) {
  CompensatedSum loss;
  CompensatedSum weight;
  kernels::with_element_type(dtype, [&]<class T>(T) {
    for (kernels::i64 row = 0; row < params.rows; ++row) {
      const kernels::Total part = kernels::products::RowFactors<T>{params}.finish(row);
      loss.add(part.loss);
      weight.add(part.weight);
    }
  });
  return {loss.value(), weight.value()};
}

}  // namespace lossrt::host
