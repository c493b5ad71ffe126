// Opens cuBLASLt, and times the products with the algorithms that its heuristic picks.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "bench/baselines.h"
#include "cuda/cublaslt_api.h"
#include "text.h"

namespace lossrt::tools {
namespace {

namespace lt = cuda::lt;

constexpr uint64_t kWorkspaceBytes = 32 << 20;
// Far more than a GPU needs for its full speed, and it bounds the logits' memory.
constexpr int64_t kMostRows = 16384;

void require(int32_t status, const char* call) {
  if (status != lt::kSuccess)
    fail("the benchmark's cublasLt{} failed with status {}", call, status);
}

// The one that lossrt uses, if a plan has loaded it.
lt::Calls find_cublaslt() {
  const char* const names[] = {std::getenv("LOSSRT_CUBLASLT"), "libcublasLt.so.13",
                               "libcublasLt.so.12"};
  for (const char* name : names) {
    void* library = name != nullptr && *name != 0 ? dlopen(name, RTLD_NOW) : nullptr;
    if (library == nullptr) continue;
    lt::Calls calls;
#define LOSSRT_FIND(call, ...) \
  calls.call = reinterpret_cast<decltype(calls.call)>(dlsym(library, "cublasLt" #call));
    LOSSRT_CUBLASLT_CALLS(LOSSRT_FIND)
#undef LOSSRT_FIND
    return calls;
  }
  fail("timing matrix products needs cuBLASLt, which was not found");
}

struct Matrix {  // row-major
  std::byte* data;
  int64_t rows, columns;
  bool transposed = false;
};

template <typename Object>
auto made(auto create, int32_t (*destroy)(Object*), auto... arguments) {
  Object* object = nullptr;
  require(create(&object, arguments...), "...Create");
  return std::unique_ptr<Object, decltype(destroy)>(object, destroy);
}

void set(auto call, const auto& object, int32_t attribute, auto value) {
  require(call(object.get(), attribute, &value, sizeof value), "...SetAttribute");
}

// cuBLASLt is column-major, so it computes out^T = right^T * left^T.
void multiply(const BenchmarkDevice& bench, int32_t dtype, const Buffer& workspace,
              const Matrix& left, const Matrix& right, const Matrix& out) {
  const CurrentContext current(bench.device.cuda_context());
  static const lt::Calls calls = find_cublaslt();
  static lt::Handle* handle = nullptr;
  if (handle == nullptr) require(calls.Create(&handle), "Create");

  const bool f64 = dtype == LOSSRT_DTYPE_F64;
  const int32_t type = std::array{lt::kF16, lt::kBf16, lt::kF32, lt::kF64}.at(dtype - 1);
  const auto layout_of = [&](const Matrix& matrix) {
    return made(calls.MatrixLayoutCreate, calls.MatrixLayoutDestroy, type, matrix.columns,
                matrix.rows, matrix.columns);
  };
  const auto a = layout_of(right);
  const auto b = layout_of(left);
  const auto d = layout_of(out);
  const auto operation = made(calls.MatmulDescCreate, calls.MatmulDescDestroy,
                              f64 ? lt::kComputeF64 : lt::kComputeF32, f64 ? lt::kF64 : lt::kF32);
  if (right.transposed)
    set(calls.MatmulDescSetAttribute, operation, lt::kTransposeA, lt::kTransposed);
  if (left.transposed)
    set(calls.MatmulDescSetAttribute, operation, lt::kTransposeB, lt::kTransposed);
  const auto preference = made(calls.MatmulPreferenceCreate, calls.MatmulPreferenceDestroy);
  set(calls.MatmulPreferenceSetAttribute, preference, lt::kMaxWorkspace, kWorkspaceBytes);
  lt::Heuristic best{};
  int found = 0;
  calls.MatmulAlgoGetHeuristic(handle, operation.get(), a.get(), b.get(), d.get(), d.get(),
                               preference.get(), 1, &best, &found);

  const std::vector<std::byte> one = encode(real_dtype(dtype), std::vector{1.0});
  const double zero = 0;  // in f32 too
  require(calls.Matmul(handle, operation.get(), one.data(), right.data, a.get(), left.data, b.get(),
                       &zero, out.data, d.get(), out.data, d.get(),
                       found != 0 ? &best.algorithm : nullptr, workspace.data(), workspace.size(),
                       static_cast<CUstream>(bench.stream.get())),
          "Matmul");
}

}  // namespace

StepProducts::StepProducts(const BenchmarkDevice& bench)
    : bench_(bench),
      matrices_(bench.device, 3 * kElements * element_bytes(LOSSRT_DTYPE_BF16)),
      workspace_(bench.device, kWorkspaceBytes) {
  // Zeros would take too little power.
  bench.launch(bench.grid_for(kElements),
               FillValues{matrices_.data(), 2 * kElements, 1, LOSSRT_DTYPE_BF16, true, 1, 0, 0});
}

void StepProducts::enqueue() const {
  const auto matrix = [&](size_t index) {
    return Matrix{matrices_.data() + (index * matrices_.size() / 3), kSide, kSide};
  };
  for (int i = 0; i < kCount; ++i) {
    multiply(bench_, LOSSRT_DTYPE_BF16, workspace_, matrix(0), matrix(1), matrix(2));
  }
}

double time_bare_products_us(const InputSets& inputs, int32_t pass, int replays) {
  const Case& problem = inputs.problem;
  const int64_t features = problem.descriptor.integer("features");
  const auto bytes = static_cast<int64_t>(element_bytes(problem.dtype()));
  // Odd classes would cost the fast kernels, and a floor may leave them out.
  const int64_t all = problem.shape.columns;
  const int64_t classes = all < 8 ? all : all / 8 * 8;
  const Buffer space(inputs.bench.device,
                     std::min(problem.shape.rows, kMostRows) * classes * bytes);
  const Buffer workspace(inputs.bench.device, kWorkspaceBytes);
  const auto product =
      std::bind_front(multiply, std::cref(inputs.bench), problem.dtype(), std::cref(workspace));

  const auto enqueue = [&](int set) {
    const auto at = [&](std::string_view name) {
      const auto is_it = [&](const Region& region) { return region.operand->name == name; };
      return inputs.at(*std::ranges::find_if(inputs.layout.regions, is_it), set);
    };
    std::byte* const weight = at("weight");
    for (int64_t first = 0; first < problem.shape.rows; first += kMostRows) {
      const int64_t rows = std::min(problem.shape.rows - first, kMostRows);
      const int64_t offset = first * features * bytes;
      const Matrix hidden{at("hidden") + offset, rows, features};
      const Matrix logits{space.data(), rows, classes};
      if (const int64_t width = problem.descriptor.integer("teacher_features"); width != 0) {
        product(Matrix{at("teacher_hidden") + (first * width * bytes), rows, width},
                Matrix{at("teacher_weight"), classes, width, true}, logits);
      }
      product(hidden, Matrix{weight, classes, features, true}, logits);
      if (pass == LOSSRT_PASS_FORWARD) continue;
      product(logits, Matrix{weight, classes, features},
              Matrix{at("hidden_gradient") + offset, rows, features});
      product(Matrix{logits.data, rows, classes, true}, hidden,
              Matrix{at("weight_gradient"), classes, features});
    }
  };
  // cuBLASLt loads a kernel when it first needs it, which a capture would bar.
  enqueue(0);
  return inputs.time_us(replays, enqueue);
}

}  // namespace lossrt::tools
