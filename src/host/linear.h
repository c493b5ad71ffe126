// The small kernels of a loss from hidden states on the CPU. `dtype` is the plan's.
#pragma once

#include "host/compensated_sum.h"
#include "kernels/products/convert.h"
#include "kernels/products/kept_rows.h"
#include "kernels/products/row_factors.h"

namespace lossrt::host {

inline void convert(kernels::Dtype dtype, const kernels::products::ConvertParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    kernels::with_types_of<T>(params.from, params.to, [&]<class From, class To>(From zero, To) {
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

inline void pack_kept(kernels::Dtype dtype, const kernels::products::KeptParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    const kernels::products::KeptRows<kernels::RealOf<T>> rows{params};
    int kept = 0;
    for (kernels::i64 row = 0; row < params.rows; ++row) kept += rows.target(row).kept ? 1 : 0;
    int slot = 0;
    for (kernels::i64 row = 0; row < params.rows; ++row) {
      const auto target = rows.target(row);
      rows.place(row, target, slot, kept);
      slot += target.kept ? 1 : 0;
    }
    for (; slot < params.slots; ++slot) rows.pad(slot);
  });
}

inline void unpack_kept(kernels::Dtype dtype, const kernels::products::KeptParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    for (kernels::i64 row = 0; row < params.rows; ++row) {
      kernels::products::KeptRows<kernels::RealOf<T>>{params}.write_outputs(row);
    }
  });
}

inline void pull_rows(kernels::Dtype dtype, const kernels::products::PullParams& params) {
  const auto pull = [&]<class From, class To>(const From* from, To* to, auto fill) {
    for (kernels::i64 i = 0; i < params.to.columns; ++i) {
      const auto value = from != nullptr ? kernels::widen(from[i]) : fill;
      to[i] = kernels::round_to<To>(value + (params.accumulate ? kernels::widen(to[i]) : 0));
    }
  };
  kernels::with_element_type(dtype, [&]<class T>(T) {
    for (kernels::i64 row = 0; row < params.to.rows; ++row) params.with_row<T>(row, pull);
  });
}

}  // namespace lossrt::host
