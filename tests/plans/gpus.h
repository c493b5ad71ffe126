// The kinds of GPU that selection is tested for.
#pragma once

#include <array>

#include "cuda/properties.h"

namespace lossrt::plans {

constexpr int kKiB = 1024;
constexpr cuda::Properties kH100{90, 132, 227 * kKiB, 228 * kKiB, 16};
constexpr cuda::Properties kA100{80, 108, 163 * kKiB, 164 * kKiB, 1};
constexpr std::array kGpus{
    kH100,
    kA100,
    cuda::Properties{86, 82, 99 * kKiB, 100 * kKiB, 1},
    cuda::Properties{90, 16, 227 * kKiB, 228 * kKiB, 4},  // a partition
    cuda::Properties{100, 148, 227 * kKiB, 228 * kKiB, 16},
    cuda::Properties{120, 170, 99 * kKiB, 100 * kKiB, 8},
};

}  // namespace lossrt::plans
