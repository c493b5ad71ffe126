// Zeroing padding and rescaling a gradient on the CPU.
#pragma once

#include <algorithm>

#include "kernels/elementwise/in_place.h"

namespace lossrt::host {

template <class T>
void zero_region(const kernels::Region& region) {
  region.for_each_piece<T>(0, 1, [](T* piece, int count) { std::fill_n(piece, count, T{}); });
}

inline void rescale(kernels::Dtype dtype, const kernels::RescaleParams& params) {
  kernels::with_element_type(dtype, [&]<class T>(T) {
    const auto factor = params.factor<T>();
    if (factor == 1) return;
    params.gradient.for_each_piece<T>(0, 1, [&](T* piece, int count) {
      std::transform(piece, piece + count, piece,
                     [&](T x) { return kernels::round_to<T>(kernels::widen(x) * factor); });
    });
  });
}

}  // namespace lossrt::host
