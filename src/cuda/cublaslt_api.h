// The part of cuBLASLt that we use, declared here so that building needs none of it. The tests hold
// it against cublasLt.h. It is the same in versions 12 and 13.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>

namespace lossrt::cuda::lt {

struct Handle;
struct Operation;
struct Layout;
struct Preference;

// X(ours, NVIDIA's, value)
#define LOSSRT_CUBLASLT_CONSTANTS(X)                                  \
  X(kSuccess, CUBLAS_STATUS_SUCCESS, 0)                               \
  X(kAllocationFailed, CUBLAS_STATUS_ALLOC_FAILED, 3)                 \
  X(kNotSupported, CUBLAS_STATUS_NOT_SUPPORTED, 15)                   \
  X(kF16, CUDA_R_16F, 2)                                              \
  X(kBf16, CUDA_R_16BF, 14)                                           \
  X(kF32, CUDA_R_32F, 0)                                              \
  X(kF64, CUDA_R_64F, 1)                                              \
  X(kComputeF32, CUBLAS_COMPUTE_32F, 68)                              \
  X(kComputePedanticF32, CUBLAS_COMPUTE_32F_PEDANTIC, 69)             \
  X(kComputeF64, CUBLAS_COMPUTE_64F, 70)                              \
  X(kPointerMode, CUBLASLT_MATMUL_DESC_POINTER_MODE, 2)               \
  X(kTransposeA, CUBLASLT_MATMUL_DESC_TRANSA, 3)                      \
  X(kTransposeB, CUBLASLT_MATMUL_DESC_TRANSB, 4)                      \
  X(kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                      \
  X(kBiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)               \
  X(kOnDevice, CUBLASLT_POINTER_MODE_DEVICE, 1)                       \
  X(kTransposed, CUBLAS_OP_T, 1)                                      \
  X(kAddBias, CUBLASLT_EPILOGUE_BIAS, 4)                              \
  X(kMaxWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)       \
  X(kReductionSchemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
  X(kAlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)       \
  X(kAlignmentB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)       \
  X(kAlignmentC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)       \
  X(kAlignmentD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)       \
  X(kReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)

#define LOSSRT_DEFINE(ours, theirs, value) constexpr int32_t ours = value;
LOSSRT_CUBLASLT_CONSTANTS(LOSSRT_DEFINE)
#undef LOSSRT_DEFINE

struct Algorithm {
  uint64_t data[8];
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspace_bytes;
  int32_t status;
  float waves;
  int32_t reserved[4];
};

// X(name, result, parameters...)
#define LOSSRT_CUBLASLT_CALLS(X)                                                                \
  X(Create, int32_t, Handle**)                                                                  \
  X(GetStatusName, const char*, int32_t)                                                        \
  X(MatrixLayoutCreate, int32_t, Layout**, int32_t type, uint64_t rows, uint64_t columns,       \
    int64_t stride)                                                                             \
  X(MatrixLayoutDestroy, int32_t, Layout*)                                                      \
  X(MatmulDescCreate, int32_t, Operation**, int32_t compute_type, int32_t scale_type)           \
  X(MatmulDescDestroy, int32_t, Operation*)                                                     \
  X(MatmulDescSetAttribute, int32_t, Operation*, int32_t attribute, const void*, size_t)        \
  X(MatmulPreferenceCreate, int32_t, Preference**)                                              \
  X(MatmulPreferenceDestroy, int32_t, Preference*)                                              \
  X(MatmulPreferenceSetAttribute, int32_t, Preference*, int32_t attribute, const void*, size_t) \
  X(MatmulAlgoGetHeuristic, int32_t, Handle*, Operation*, Layout* a, Layout* b, Layout* c,      \
    Layout* d, Preference*, int wanted, Heuristic*, int* found)                                 \
  X(Matmul, int32_t, Handle*, Operation*, const void* alpha, const void* a, Layout*,            \
    const void* b, Layout*, const void* beta, const void* c, Layout*, void* d, Layout*,         \
    const Algorithm*, void* workspace, size_t workspace_bytes, CUstream)

struct Calls {
#define LOSSRT_MEMBER(name, Result, ...) Result (*name)(__VA_ARGS__) = nullptr;
  LOSSRT_CUBLASLT_CALLS(LOSSRT_MEMBER)
#undef LOSSRT_MEMBER
};

}  // namespace lossrt::cuda::lt
