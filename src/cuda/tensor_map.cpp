// The one kind of tensor map that the products use: kernels::Box.
#include "cuda/tensor_map.h"

#include <array>
#include <bit>

#include "cuda/driver.h"

namespace lossrt::cuda {

bool can_map(const kernels::Matrix& matrix) {
  constexpr int64_t kStrideLimit = int64_t{1} << 39;
  return kernels::misalignment(matrix.data) == 0 && matrix.stride < kStrideLimit &&
         matrix.stride % kernels::kVectorElements<kernels::bf16> == 0;
}

kernels::TensorMap tensor_map_of(const kernels::Matrix& matrix) {
  if (matrix.data == nullptr) return {};
  const std::array extents{static_cast<cuuint64_t>(matrix.columns),
                           static_cast<cuuint64_t>(matrix.rows)};
  const cuuint64_t row_bytes = matrix.stride * sizeof(kernels::bf16);
  constexpr std::array<cuuint32_t, 2> kBox{kernels::Box::kSide, kernels::Box::kSide};
  constexpr std::array<cuuint32_t, 2> kSteps{1, 1};
  CUtensorMap map{};
  check(driver().TensorMapEncodeTiled(
            &map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, extents.size(), matrix.data, extents.data(),
            &row_bytes, kBox.data(), kSteps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
            CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
            CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "cuTensorMapEncodeTiled");
  return std::bit_cast<kernels::TensorMap>(map);
}

}  // namespace lossrt::cuda
