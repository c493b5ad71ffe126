// Holds the library's own declarations of cuBLASLt against NVIDIA's header.
#include <gtest/gtest.h>

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>

#include <type_traits>

#include "cuda/cublaslt_api.h"

namespace lossrt::cuda::lt {
namespace {

// All that a calling convention sees of a type, beside the size of what an output points to.
template <class T>
size_t passed_as() {
  return std::is_pointer_v<T> ? 0 : sizeof(T);  // NOLINT(bugprone-sizeof-expression)
}

template <class Result, class... Parameters>
std::vector<size_t> signature(Result (* /*call*/)(Parameters...)) {
  return {passed_as<Result>(), passed_as<Parameters>()...};
}

TEST(CublasLtHeader, AgreesWithOurDeclarations) {
#define LOSSRT_COMPARE_CONSTANT(ours, theirs, value) EXPECT_EQ(ours, theirs);
  LOSSRT_CUBLASLT_CONSTANTS(LOSSRT_COMPARE_CONSTANT)
#define LOSSRT_COMPARE_CALL(name, ...) \
  EXPECT_EQ(signature(Calls{}.name), signature(decltype(&cublasLt##name){})) << #name;
  LOSSRT_CUBLASLT_CALLS(LOSSRT_COMPARE_CALL)

  using Theirs = cublasLtMatmulHeuristicResult_t;
  EXPECT_EQ(sizeof(Algorithm), sizeof(cublasLtMatmulAlgo_t));
  EXPECT_EQ(sizeof(Heuristic), sizeof(Theirs));
  EXPECT_EQ(offsetof(Heuristic, algorithm), offsetof(Theirs, algo));
  EXPECT_EQ(offsetof(Heuristic, status), offsetof(Theirs, state));
}

}  // namespace
}  // namespace lossrt::cuda::lt
#else
TEST(CublasLtHeader, AgreesWithOurDeclarations) { GTEST_SKIP() << "the toolkit has no cublasLt.h"; }
#endif
