// The words and numbers that flags and workload files use for the ABI's values.
#pragma once

#include <lossrt_tables.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lossrt::tools {

using tables::Word;
using Words = std::span<const Word>;

inline constexpr Words kLosses = std::span(tables::kLossWords).subspan(1);  // all but "none"

// In lower case, with '-' for '_' and ' ': the form in which words are compared and shown.
std::string folded(std::string_view text);
std::string word_for(Words words, int32_t value);
std::string choices(Words words);

// These throw std::invalid_argument, with `what` naming the flag or column.
int32_t parse_word(Words words, std::string_view text, std::string_view what);
int64_t parse_integer(std::string_view text, std::string_view what, int64_t least = INT64_MIN);
double parse_real(std::string_view text, std::string_view what);

}  // namespace lossrt::tools
