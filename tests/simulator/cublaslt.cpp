// A stand-in for cuBLASLt. It takes only what NVIDIA documents as supported, and holds a caller to
// what it told the heuristic.
#include <fmt/core.h>

#include <cstdio>
#include <cstring>
#include <map>

#include "cuda/cublaslt_api.h"
#include "kernels/hardware/elements.h"
#include "simulator/libraries.h"

namespace lossrt::cuda::lt {

struct Handle {
  int device;
};

// Column-major.
struct Layout {
  int32_t type;
  int64_t rows, columns, stride;
};

using Attributes = std::map<int32_t, uint64_t>;

struct Operation {
  int32_t compute_type, scale_type;
  Attributes attributes{
      {kPointerMode, 0}, {kTransposeA, 0}, {kTransposeB, 0}, {kEpilogue, 1}, {kBiasPointer, 0}};

  bool has(int32_t attribute, int32_t value) const {
    return attributes.at(attribute) == static_cast<uint64_t>(value);
  }
};

struct Preference {
  Attributes attributes{{kMaxWorkspace, 0}, {kReductionSchemes, 7}, {kAlignmentA, 256},
                        {kAlignmentB, 256}, {kAlignmentC, 256},     {kAlignmentD, 256}};
};

namespace {

using kernels::Dtype;

constexpr int32_t kInvalidValue = 7;

// The words of an Algorithm.
enum Word : uint8_t { kOfA, kOfB, kOfC, kOfD, kWorkspace, kRoundsParts };

int32_t refuse(const char* reason) {
  fmt::print(stderr, "simulator: cuBLASLt call refused: {}\n", reason);
  return kInvalidValue;
}

int32_t set(Attributes& attributes, int32_t attribute, const void* value, size_t bytes, bool wide) {
  if (!attributes.contains(attribute)) return refuse("the attribute is not simulated");
  if (bytes != (wide ? 8 : 4)) return refuse("the attribute has another size");
  attributes[attribute] = 0;
  std::memcpy(&attributes[attribute], value, bytes);
  return kSuccess;
}

template <class Visit>
auto with_type(int32_t type, Visit visit) {
  const std::map<int32_t, Dtype> dtypes{
      {kF16, Dtype::kF16}, {kBf16, Dtype::kBf16}, {kF32, Dtype::kF32}, {kF64, Dtype::kF64}};
  return kernels::with_element_type(dtypes.at(type), visit);
}

struct Problem {
  Operation operation;
  Layout a, b, c, d;

  bool transposes_a() const { return operation.has(kTransposeA, kTransposed); }
  bool transposes_b() const { return operation.has(kTransposeB, kTransposed); }
  bool has_bias() const { return operation.has(kEpilogue, kAddBias); }
  int64_t terms() const { return transposes_a() ? a.rows : a.columns; }

  const char* mistake() const {
    const int32_t real = a.type == kF64 ? kF64 : kF32;
    if (a.type == kF32 && operation.compute_type == kComputeF32) {
      return "the environment can turn this f32 product into a TF32 one";
    }
    const int32_t below_f64 = a.type == kF32 ? kComputePedanticF32 : kComputeF32;
    if (operation.scale_type != real ||
        operation.compute_type != (real == kF64 ? kComputeF64 : below_f64) || b.type != a.type ||
        c.type != d.type || (d.type != a.type && d.type != real)) {
      return "no kernel has these types";
    }
    if ((transposes_a() ? a.columns : a.rows) != d.rows ||
        (transposes_b() ? b.rows : b.columns) != d.columns ||
        (transposes_b() ? b.columns : b.rows) != terms() || c.rows != d.rows ||
        c.columns != d.columns) {
      return "the extents do not agree";
    }
    for (const Layout& layout : {a, b, c, d}) {
      if (layout.rows < 1 || layout.columns < 1) return "a matrix is empty";
      if (layout.stride < layout.rows) return "a leading dimension is too small";
    }
    return nullptr;
  }

  // Where the real library has gaps differs from version to version. These give callers' fallbacks
  // something to do: no bias with ragged columns, and no heuristic for a single term.
  bool has_kernel() const { return !has_bias() || a.stride % 2 == 0; }
  bool has_heuristic() const { return has_kernel() && terms() > 1; }
};

struct Operands {
  const void *alpha, *a, *b, *beta, *c;
  void* d;
};

// With `rounds_parts`, the sum is split and its parts are kept in the output's type.
template <class T, class Out, class Real = kernels::RealOf<T>>
void compute(const Problem& problem, const Operands& operands, Real alpha, Real beta,
             bool rounds_parts) {
  using kernels::widen;
  const auto steps = [](const Layout& layout, bool transposed) {
    return transposed ? std::pair{layout.stride, 1L} : std::pair{1L, layout.stride};
  };
  const auto [a_row, a_term] = steps(problem.a, problem.transposes_a());
  const auto [b_term, b_column] = steps(problem.b, problem.transposes_b());
  const auto* const a = static_cast<const T*>(operands.a);
  const auto* const b = static_cast<const T*>(operands.b);
  const auto* const bias =
      problem.has_bias()
          ? reinterpret_cast<const Out*>(problem.operation.attributes.at(kBiasPointer))
          : nullptr;
  const int64_t terms = problem.terms();
  for (int64_t column = 0; column < problem.d.columns; ++column) {
    for (int64_t row = 0; row < problem.d.rows; ++row) {
      Real sum = 0;
      for (int64_t k = 0; k < terms; ++k) {
        sum +=
            widen(a[(row * a_row) + (k * a_term)]) * widen(b[(k * b_term) + (column * b_column)]);
        if (rounds_parts && k % 4 == 3) sum = widen(kernels::round_to<Out>(sum));
      }
      sum *= alpha;
      if (beta != 0) {
        sum += beta * widen(static_cast<const Out*>(operands.c)[row + (column * problem.c.stride)]);
      }
      if (bias != nullptr) sum += widen(bias[row]);
      static_cast<Out*>(operands.d)[row + (column * problem.d.stride)] =
          kernels::round_to<Out>(sum);
    }
  }
}

// Scalars on the host are read now, and those on the device when the work runs.
template <class T, class Real = kernels::RealOf<T>>
std::function<void()> work_of(const Problem& problem, const Operands& operands, bool rounds_parts) {
  const auto read = [=] {
    return std::pair{*static_cast<const Real*>(operands.alpha),
                     *static_cast<const Real*>(operands.beta)};
  };
  const bool on_device = problem.operation.has(kPointerMode, kOnDevice);
  return [=, early = on_device ? std::pair<Real, Real>{} : read()] {
    const auto [alpha, beta] = on_device ? read() : early;
    if (problem.d.type == problem.a.type) {
      compute<T, T>(problem, operands, alpha, beta, rounds_parts);
    } else {
      compute<T, Real>(problem, operands, alpha, beta, rounds_parts);
    }
  };
}

template <class T>
int32_t create(T** out, T value) {
  *out = new T(std::move(value));
  return kSuccess;
}

int32_t destroy(auto* object) {
  delete object;
  return kSuccess;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

#define LOSSRT_DECLARE(name, Result, ...) Result cublasLt##name(__VA_ARGS__);
LOSSRT_CUBLASLT_CALLS(LOSSRT_DECLARE)

int32_t cublasLtCreate(Handle** handle) {
  const int device = simulator::start_library();
  return device < 0 ? refuse("no context, or a capture bars it") : create(handle, {device});
}

const char* cublasLtGetStatusName(int32_t status) {
  return status == kNotSupported ? "CUBLAS_STATUS_NOT_SUPPORTED" : "CUBLAS_STATUS_INVALID_VALUE";
}

int32_t cublasLtMatrixLayoutCreate(Layout** layout, int32_t type, uint64_t rows, uint64_t columns,
                                   int64_t stride) {
  return create(layout, {type, static_cast<int64_t>(rows), static_cast<int64_t>(columns), stride});
}

int32_t cublasLtMatmulDescCreate(Operation** operation, int32_t compute_type, int32_t scale_type) {
  return create(operation, {compute_type, scale_type});
}

int32_t cublasLtMatmulPreferenceCreate(Preference** preference) { return create(preference, {}); }
int32_t cublasLtMatrixLayoutDestroy(Layout* layout) { return destroy(layout); }
int32_t cublasLtMatmulDescDestroy(Operation* operation) { return destroy(operation); }
int32_t cublasLtMatmulPreferenceDestroy(Preference* preference) { return destroy(preference); }

int32_t cublasLtMatmulDescSetAttribute(Operation* operation, int32_t attribute, const void* value,
                                       size_t bytes) {
  return set(operation->attributes, attribute, value, bytes, attribute == kBiasPointer);
}

int32_t cublasLtMatmulPreferenceSetAttribute(Preference* preference, int32_t attribute,
                                             const void* value, size_t bytes) {
  return set(preference->attributes, attribute, value, bytes, attribute == kMaxWorkspace);
}

// The algorithm uses all that the preference allows.
int32_t cublasLtMatmulAlgoGetHeuristic(Handle* /*handle*/, Operation* operation, Layout* a,
                                       Layout* b, Layout* c, Layout* d, Preference* preference,
                                       int wanted, Heuristic* results, int* found) {
  const Problem problem{*operation, *a, *b, *c, *d};
  if (const char* mistake = problem.mistake()) return refuse(mistake);
  if (wanted < 1) return refuse("no algorithm is wanted");
  *found = 0;
  if (!problem.has_heuristic()) return kNotSupported;
  const Attributes& allowed = preference->attributes;
  const uint64_t workspace = allowed.at(kMaxWorkspace);
  const bool rounds_parts = (allowed.at(kReductionSchemes) & ~uint64_t{kReduceInComputeType}) != 0;
  results[(*found)++] = {
      {{allowed.at(kAlignmentA), allowed.at(kAlignmentB), allowed.at(kAlignmentC),
        allowed.at(kAlignmentD), workspace, uint64_t{rounds_parts}}},
      workspace,
      kSuccess,
      1,
      {}};
  return kSuccess;
}

int32_t cublasLtMatmul(Handle* handle, Operation* operation, const void* alpha, const void* a,
                       Layout* a_layout, const void* b, Layout* b_layout, const void* beta,
                       const void* c, Layout* c_layout, void* d, Layout* d_layout,
                       const Algorithm* algorithm, void* workspace, size_t workspace_bytes,
                       CUstream stream) {
  const Problem problem{*operation, *a_layout, *b_layout, *c_layout, *d_layout};
  if (const char* mistake = problem.mistake()) return refuse(mistake);
  if (!problem.has_kernel()) return kNotSupported;
  const Algorithm own{{1, 1, 1, 1, workspace_bytes, uint64_t{workspace_bytes != 0}}};
  const uint64_t* const needs = (algorithm != nullptr ? algorithm : &own)->data;
  for (const auto& [matrix, word] :
       {std::pair<const void*, Word>{a, kOfA}, {b, kOfB}, {c, kOfC}, {d, kOfD}}) {
    if (matrix == nullptr || kernels::misalignment(matrix, needs[word]) != 0) {
      return refuse("a matrix is null, or less aligned than the heuristic was told");
    }
  }
  if (workspace_bytes < needs[kWorkspace] || kernels::misalignment(workspace, 256) != 0) {
    return refuse("the workspace is too small, or not aligned to 256 bytes");
  }
  const auto product = with_type(problem.a.type, [&]<class T>(T) {
    return work_of<T>(problem, {alpha, a, b, beta, c, d}, needs[kRoundsParts] != 0);
  });
  const bool launched = simulator::launch_library_work(handle->device, stream, [=] {
    if (workspace_bytes != 0) std::memset(workspace, 0xff, workspace_bytes);
    product();
  });
  return launched ? kSuccess : refuse("the launch failed");
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace lossrt::cuda::lt
