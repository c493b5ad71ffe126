// Zeroing padding and rescaling a gradient on the CPU.
#pragma once

#include <algorithm>

#include "kernels/in_place.h"

namespace lossrt::host {

inline void zero_region(kernels::Dtype dtype, const kernels::Region& region) {
  kernels::with_element_type(dtype, [&]<class T>(T zero) {
    region.for_each_run<T>(0, 1, [&](T* run, int count) { std::fill_n(run, count, zero); });
  });
}

inline void rescale(kernels::Dtype dtype, const kernels::RescaleParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    const auto factor = params.factor<T>();
    if (factor == 1) return;
    params.gradient.for_each_run<T>(0, 1, [&](T* run, int count) {
      std::transform(run, run + count, run,
                     [&](T x) { return kernels::narrow<T>(kernels::widen(x) * factor); });
    });
  });
}

}  // namespace lossrt::host
