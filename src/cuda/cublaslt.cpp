// Opens cuBLASLt, and puts a Product in its terms.
#include "cuda/cublaslt.h"

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>

#include "error.h"

namespace lossrt::cuda {
namespace {

using kernels::Dtype;
using kernels::Matrix;
using kernels::Product;

// Never closed, like all loaded code.
void* open_library() {
  constexpr int kFlags = RTLD_NOW | RTLD_LOCAL;
  if (const char* chosen = secure_getenv("LOSSRT_CUBLASLT"); chosen != nullptr && *chosen != '\0') {
    if (void* library = dlopen(chosen, kFlags)) return library;
    fail(LOSSRT_STATUS_NO_CUBLASLT, "LOSSRT_CUBLASLT cannot be opened: {}", dlerror());
  }
  // A copy that the process has already, such as PyTorch's, saves loading hundreds of megabytes.
  for (const int loaded_only : {RTLD_NOLOAD, 0}) {
    for (const int major : {13, 12}) {
      if (driver().version < 1000 * major) continue;
      const std::string name = text("libcublasLt.so.{}", major);
      if (void* library = dlopen(name.c_str(), kFlags | loaded_only)) return library;
    }
  }
  fail(LOSSRT_STATUS_NO_CUBLASLT,
       "matrix products need libcublasLt.so.12, or libcublasLt.so.13 with a driver for CUDA 13; "
       "install one, or set LOSSRT_CUBLASLT to its path");
}

// After a failure, the next call tries again.
const lt::Calls& calls() {
  static const lt::Calls table = [] {
    void* const library = open_library();
    const auto find = [&](const char* name) {
      if (void* address = dlsym(library, name)) return address;
      fail(LOSSRT_STATUS_NO_CUBLASLT, "the library opened as cuBLASLt has no {}", name);
    };
    lt::Calls found;
#define LOSSRT_FIND(name, ...) \
  found.name = reinterpret_cast<decltype(found.name)>(find("cublasLt" #name));
    LOSSRT_CUBLASLT_CALLS(LOSSRT_FIND)
#undef LOSSRT_FIND
    return found;
  }();
  return table;
}

void check_status(int32_t status, const char* call) {
  if (status == lt::kSuccess) return;
  fail(status == lt::kAllocationFailed ? LOSSRT_STATUS_OUT_OF_MEMORY : LOSSRT_STATUS_CUDA_ERROR,
       "{} failed: {}", call, calls().GetStatusName(status));
}

// One for each context, for good: destroying it would wait for the GPU. Threads may share it.
lt::Handle* handle_of(const Gpu& gpu) {
  const ScopedContext current(gpu.context());
  static std::mutex mutex;
  static auto* const handles = new std::map<unsigned long long, lt::Handle*>;
  const std::scoped_lock lock(mutex);
  if (!handles->contains(gpu.context_id())) {
    const ScopedRelaxedCapture relaxed;
    lt::Handle* handle = nullptr;
    check_status(calls().Create(&handle), "cublasLtCreate");
    handles->emplace(gpu.context_id(), handle);
  }
  return handles->at(gpu.context_id());
}

template <class T>
using Descriptor = std::unique_ptr<T, int32_t (*)(T*)>;

int32_t type_of(Dtype dtype) {
  return std::array{lt::kF16, lt::kBf16, lt::kF32, lt::kF64}.at(static_cast<size_t>(dtype) - 1);
}

// Unless f32 is pedantic, NVIDIA_TF32_OVERRIDE=1 rounds its factors to TF32.
int32_t arithmetic_of(Dtype factors) {
  if (factors == Dtype::kF64) return lt::kComputeF64;
  return factors == Dtype::kF32 ? lt::kComputePedanticF32 : lt::kComputeF32;
}

// cuBLASLt's matrices are column-major, so it sees each of ours transposed, and computes
// out^T = right^T * left^T. Its A is our right factor, and its B the left one.
Descriptor<lt::Layout> layout_of(const Matrix& matrix) {
  lt::Layout* layout = nullptr;
  check_status(calls().MatrixLayoutCreate(&layout, type_of(matrix.dtype), matrix.columns,
                                          matrix.rows, matrix.stride),
               "cublasLtMatrixLayoutCreate");
  return {layout, calls().MatrixLayoutDestroy};
}

Descriptor<lt::Operation> operation_of(const Product& product) {
  lt::Operation* operation = nullptr;
  check_status(calls().MatmulDescCreate(&operation, arithmetic_of(product.left.matrix.dtype),
                                        product.out.dtype == Dtype::kF64 ? lt::kF64 : lt::kF32),
               "cublasLtMatmulDescCreate");
  Descriptor<lt::Operation> owner(operation, calls().MatmulDescDestroy);
  const auto set = [&](int32_t attribute, auto value) {
    check_status(calls().MatmulDescSetAttribute(operation, attribute, &value, sizeof value),
                 "cublasLtMatmulDescSetAttribute");
  };
  if (product.right.transposed) set(lt::kTransposeA, lt::kTransposed);
  if (product.left.transposed) set(lt::kTransposeB, lt::kTransposed);
  if (product.scalars != nullptr) set(lt::kPointerMode, lt::kOnDevice);
  if (product.bias != nullptr) {
    set(lt::kEpilogue, lt::kAddBias);
    set(lt::kBiasPointer, product.bias);
  }
  return owner;
}

// Of every row's start.
uint32_t alignment_of(const Matrix& matrix) {
  const uint64_t bits = reinterpret_cast<uintptr_t>(matrix.data) |
                        (matrix.stride * matrix.element_bytes()) | kProductAlignment;
  return static_cast<uint32_t>(bits & -bits);
}

Descriptor<lt::Preference> preference_of(const Product& product, uint64_t workspace_bytes) {
  lt::Preference* preference = nullptr;
  check_status(calls().MatmulPreferenceCreate(&preference), "cublasLtMatmulPreferenceCreate");
  Descriptor<lt::Preference> owner(preference, calls().MatmulPreferenceDestroy);
  const auto set = [&](int32_t attribute, auto value) {
    check_status(calls().MatmulPreferenceSetAttribute(preference, attribute, &value, sizeof value),
                 "cublasLtMatmulPreferenceSetAttribute");
  };
  set(lt::kMaxWorkspace, workspace_bytes);
  // The other schemes would keep the parts of a split sum in the output's type.
  set(lt::kReductionSchemes, lt::kReduceInComputeType);
  set(lt::kAlignmentA, alignment_of(product.right.matrix));
  set(lt::kAlignmentB, alignment_of(product.left.matrix));
  set(lt::kAlignmentC, alignment_of(product.out));
  set(lt::kAlignmentD, alignment_of(product.out));
  return owner;
}

// alpha and beta.
template <class Real>
std::pair<const void*, const void*> scalars_of(const Product& product) {
  using Scalars = Product::Scalars<Real>;
  static constexpr Scalars kUnscaled{1, 0, 1};
  const auto* const scalars =
      product.scalars != nullptr ? static_cast<const Scalars*>(product.scalars) : &kUnscaled;
  return {&scalars->scale, product.accumulate ? &scalars->one : &scalars->zero};
}

}  // namespace

CublasLt::CublasLt(const Gpu& gpu) : handle_(handle_of(gpu)) {}

bool CublasLt::multiply(const Product& product, std::span<std::byte> workspace,
                        CUstream stream) const {
  const ScopedRelaxedCapture relaxed;  // cuBLASLt loads a kernel when it first needs it
  const auto operation = operation_of(product);
  const auto a = layout_of(product.right.matrix);
  const auto b = layout_of(product.left.matrix);
  const auto out = layout_of(product.out);

  // The answer depends on this run's extents and addresses. cuBLASLt caches it.
  lt::Heuristic best{};
  int count = 0;
  const int32_t status = calls().MatmulAlgoGetHeuristic(
      handle_, operation.get(), a.get(), b.get(), out.get(), out.get(),
      preference_of(product, workspace.size()).get(), 1, &best, &count);
  if (status != lt::kNotSupported) check_status(status, "cublasLtMatmulAlgoGetHeuristic");
  const bool found = status == lt::kSuccess && count != 0 && best.status == lt::kSuccess;
  // Left to choose for itself, cuBLASLt gets no workspace, without which it cannot split a sum.
  if (!found) workspace = {};

  const auto [alpha, beta] =
      product.out.dtype == Dtype::kF64 ? scalars_of<double>(product) : scalars_of<float>(product);
  const int32_t result = calls().Matmul(
      handle_, operation.get(), alpha, product.right.matrix.data, a.get(), product.left.matrix.data,
      b.get(), beta, product.out.data, out.get(), product.out.data, out.get(),
      found ? &best.algorithm : nullptr, workspace.data(), workspace.size(), stream);
  if (result == lt::kNotSupported && product.bias != nullptr) return false;
  check_status(result, "cublasLtMatmul");
  return true;
}

}  // namespace lossrt::cuda
