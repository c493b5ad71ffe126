// The small kernels of a linear cross entropy on the CPU. `dtype` is the plan's.
#pragma once

#include "host/compensated_sum.h"
#include "kernels/linear/convert.h"
#include "kernels/linear/rows.h"

namespace lossrt::host {

inline void convert(kernels::Dtype dtype, const kernels::linear::ConvertParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    params.with_types<T>([&]<class From, class To>(From zero, To) {
      for (kernels::i64 row = 0; row < params.to.rows; ++row) {
        for (kernels::i64 column = 0; column < params.to.columns; ++column) {
          const From value = params.from.data ? *params.from.at<From>(row, column) : zero;
          *params.to.at<To>(row, column) = kernels::narrow<To>(kernels::widen(value));
        }
      }
    });
  });
}

inline void write_upstreams(kernels::Dtype dtype, const kernels::linear::RowParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    const kernels::linear::Rows<T> rows{params};
    rows.write_upstreams(rows.survey(0, 1), 0, 1);
  });
}

inline kernels::Total finish_rows(kernels::Dtype dtype, const kernels::linear::RowParams& params) {
  CompensatedSum loss;
  CompensatedSum weight;
  kernels::with_element_type(dtype, [&]<class T>(T) {
    for (kernels::i64 row = 0; row < params.rows; ++row) {
      const kernels::Total part = kernels::linear::Rows<T>{params}.finish(row);
      loss.add(part.loss);
      weight.add(part.weight);
    }
  });
  return {loss.value(), weight.value()};
}

}  // namespace lossrt::host
