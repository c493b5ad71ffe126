// The words and numbers that flags and workload files use for the ABI's values.
#pragma once

#include <lossrt.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lossrt::tools {

struct Word {
  std::string_view text;
  int32_t value;
};
using Words = std::span<const Word>;

// The command's own pass: a forward plan, then a backward plan.
inline constexpr int32_t kSplitPass = -1;

inline constexpr Word kDtypes[] = {{"f16", LOSSRT_DTYPE_F16},
                                   {"bf16", LOSSRT_DTYPE_BF16},
                                   {"f32", LOSSRT_DTYPE_F32},
                                   {"f64", LOSSRT_DTYPE_F64}};
inline constexpr Word kPlanPasses[] = {{"forward", LOSSRT_PASS_FORWARD},
                                       {"backward", LOSSRT_PASS_BACKWARD},
                                       {"fused", LOSSRT_PASS_FUSED}};
inline constexpr Word kRunPasses[] = {
    {"forward", LOSSRT_PASS_FORWARD}, {"split", kSplitPass}, {"fused", LOSSRT_PASS_FUSED}};
inline constexpr Word kBenchPasses[] = {{"forward", LOSSRT_PASS_FORWARD},
                                        {"train", LOSSRT_PASS_FUSED}};
inline constexpr Word kReductions[] = {{"none", LOSSRT_REDUCTION_NONE},
                                       {"mean", LOSSRT_REDUCTION_MEAN},
                                       {"sum", LOSSRT_REDUCTION_SUM}};
inline constexpr Word kEmptyMeans[] = {{"nan", LOSSRT_EMPTY_MEAN_NAN},
                                       {"zero", LOSSRT_EMPTY_MEAN_ZERO}};
inline constexpr Word kInvalidTargets[] = {{"report", LOSSRT_INVALID_TARGET_REPORT},
                                           {"ignore", LOSSRT_INVALID_TARGET_IGNORE},
                                           {"top", LOSSRT_INVALID_TARGET_TOP}};
inline constexpr Word kTargetKinds[] = {{"i64", LOSSRT_TARGET_INDEX_I64},
                                        {"i32", LOSSRT_TARGET_INDEX_I32},
                                        {"u8", LOSSRT_TARGET_INDEX_U8},
                                        {"soft", LOSSRT_TARGET_SOFT}};
inline constexpr Word kValueTypes[] = {{"real", LOSSRT_VALUE_TYPE_REAL},
                                       {"input", LOSSRT_VALUE_TYPE_INPUT}};
inline constexpr Word kGradientKinds[] = {{"none", LOSSRT_GRADIENT_NONE},
                                          {"input", LOSSRT_GRADIENT_INPUT},
                                          {"real", LOSSRT_GRADIENT_REAL},
                                          {"accumulated", LOSSRT_GRADIENT_ACCUMULATED}};
inline constexpr Word kOrigins[] = {{"precompiled", LOSSRT_ORIGIN_PRECOMPILED},
                                    {"ptx", LOSSRT_ORIGIN_PTX},
                                    {"compiled", LOSSRT_ORIGIN_COMPILED}};

// In lower case, with '-' for '_' and ' ': the form in which words are compared.
std::string folded(std::string_view text);
std::string_view word_for(Words words, int32_t value);
std::string choices(Words words);

// These throw std::invalid_argument, with `what` naming the flag or column.
int32_t parse_word(Words words, std::string_view text, std::string_view what);
int64_t parse_integer(std::string_view text, std::string_view what, int64_t least = INT64_MIN);
double parse_real(std::string_view text, std::string_view what);

}  // namespace lossrt::tools
