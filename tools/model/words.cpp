// Looks words up, and parses numbers strictly: the whole text, in decimal, in any locale.
#include "model/words.h"

#include <cctype>
#include <charconv>

#include "text.h"

namespace lossrt::tools {
namespace {

[[noreturn]] void refuse(std::string_view what, std::string_view text, std::string_view allowed) {
  reject("{} is '{}'; it must be {}", what, text, allowed);
}

bool parse_whole(std::string_view text, auto& value) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && stop == text.data() + text.size();
}

}  // namespace

std::string folded(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    c = c == '_' || c == ' ' ? '-' : static_cast<char>(std::tolower(static_cast<uint8_t>(c)));
  }
  return result;
}

std::string word_for(Words words, int32_t value) {
  for (const Word& word : words) {
    if (word.value == value) return folded(word.name);
  }
  return "unknown";
}

std::string choices(Words words) {
  std::string text;
  for (const Word& word : words) text.append(text.empty() ? "" : "|").append(folded(word.name));
  return text;
}

int32_t parse_word(Words words, std::string_view text, std::string_view what) {
  for (const Word& word : words) {
    if (folded(word.name) == folded(text)) return word.value;
  }
  refuse(what, text, choices(words));
}

int64_t parse_integer(std::string_view text, std::string_view what, int64_t least) {
  int64_t value = 0;
  if (!parse_whole(text, value)) refuse(what, text, "a whole number of 64 bits, in plain digits");
  if (value < least) refuse(what, text, formatted("at least {}", least));
  return value;
}

double parse_real(std::string_view text, std::string_view what) {
  double value = 0;
  if (!parse_whole(text, value)) refuse(what, text, "a number such as 0.1 or 1e-4");
  return value;
}

}  // namespace lossrt::tools
