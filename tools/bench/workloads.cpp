// Splits a CSV file into named cells and makes a workload of each line.
#include "bench/workloads.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <optional>
#include <stdexcept>
#include <system_error>

#include "problem/words.h"

namespace lossrt::tools {
namespace {

constexpr std::streamsize kMaxFileBytes = 1 << 20;
constexpr std::string_view kRequired[] = {"name", "loss", "rows", "classes", "dtype"};
constexpr std::string_view kOptional[] = {
    "inner",     "targets", "ignored",     "layout",      "index_type",
    "smoothing", "softcap", "z_loss",      "logit_scale", "class_weights",
    "entropy",   "argmax",  "temperature", "beta",        "delta",
    "alpha",     "gamma",   "weights",     "pos_weights", "targets_gradient"};
constexpr Word kLayouts[] = {{"contiguous", 0}, {"channels_last", 1}};
constexpr Word kSwitches[] = {{"0", 0}, {"1", 1}, {"false", 0}, {"true", 1}};
constexpr Word kSoftOrNot[] = {{"index", 0}, {"soft", 1}};
constexpr Word kDense[] = {{"dense", 0}};

[[noreturn]] void refuse(const std::string& cause) { throw std::invalid_argument(cause); }

std::string read_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes, '\0');
  if (file) file.read(text.data(), kMaxFileBytes);
  if (!file.is_open() || file.bad()) throw std::system_error(errno, std::generic_category(), path);
  if (!file.eof()) throw std::runtime_error(path + ": over 1 MiB is too large for a workload list");
  text.resize(file.gcount());
  if (text.find('\0') != std::string::npos) {
    throw std::runtime_error(path + ": it is not UTF-8 text");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

std::vector<std::string> split(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (quoted && line.substr(i, 2) == "\"\"") {
      cells.back() += line[i++];
    } else if (line[i] == '"') {
      quoted = !quoted;
    } else if (line[i] == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[i];
    }
  }
  if (quoted) refuse("a quote is not closed");
  for (std::string& cell : cells) {
    cell.erase(cell.find_last_not_of(" \t") + 1);
    cell.erase(0, cell.find_first_not_of(" \t"));
  }
  return cells;
}

std::vector<std::string> parse_header(std::vector<std::string> columns) {
  while (columns.back().empty()) columns.pop_back();
  for (std::string& column : columns) {
    column = folded(column);
    std::ranges::replace(column, '-', '_');
  }
  for (const std::string_view column : kRequired) {
    if (std::ranges::count(columns, column) == 0) {
      refuse(fmt::format("the header lacks the column '{}'", column));
    }
  }
  for (const std::string& column : columns) {
    const auto is_in = [&](const auto& list) { return std::ranges::count(list, column) > 0; };
    if (!is_in(kRequired) && !is_in(kOptional)) {
      refuse(fmt::format("the column '{}' is unknown", column));
    }
    if (std::ranges::count(columns, column) > 1) {
      refuse(fmt::format("the column '{}' is repeated", column));
    }
  }
  return columns;
}

// One line's cells by column. An absent or empty cell takes the fallback.
class Line {
 public:
  Line(const std::vector<std::string>& columns, const std::vector<std::string>& cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) continue;
      if (i >= columns.size()) refuse("it has more cells than the header");
      cells_[columns[i]] = cells[i];
    }
    if (cells.size() < columns.size()) refuse("it has fewer cells than the header");
  }

  [[nodiscard]] std::string_view text(std::string_view column, std::string_view fallback) const {
    const auto cell = cells_.find(column);
    return cell == cells_.end() ? fallback : cell->second;
  }
  [[nodiscard]] int32_t word(std::string_view column, Words words,
                             std::string_view fallback) const {
    return parse_word(words, text(column, fallback), column);
  }
  [[nodiscard]] int64_t extent(std::string_view column, std::string_view fallback) const {
    return parse_integer(text(column, fallback), column, 1);
  }

  // Options. For a loss outside the scope, a cell may hold only the fallback.
  [[nodiscard]] int32_t choice(std::string_view column, const Scope& scope, Words words) const {
    return within(scope, column, word(column, words, words.front().text), words.front().value);
  }
  [[nodiscard]] bool is_on(std::string_view column, const Scope& scope) const {
    return choice(column, scope, kSwitches) != 0;
  }
  [[nodiscard]] std::optional<double> real(std::string_view column, const Scope& scope) const {
    if (!cells_.contains(column)) return {};
    return within(scope, column, std::optional(parse_real(text(column, ""), column)), {});
  }
  [[nodiscard]] double real(std::string_view column, const Scope& scope, double fallback) const {
    return within(scope, column, real(column, kAnyLoss).value_or(fallback), fallback);
  }

 private:
  template <typename Value>
  [[nodiscard]] Value within(const Scope& scope, std::string_view column, Value value,
                             Value fallback) const {
    if (value != fallback) scope.require(word("loss", kLosses, ""), std::string(column));
    return value;
  }

  std::map<std::string_view, std::string_view> cells_;
};

void parse_options(const Line& line, Workload& workload) {
  Problem& problem = workload.problem;
  problem.target_kind = line.choice("index_type", kCrossEntropy, Words(kTargetKinds).first(3));
  problem.channels_last = line.choice("layout", kCrossEntropy, kLayouts) != 0;
  problem.label_smoothing = line.real("smoothing", kCrossEntropy, 0);
  problem.softcap = line.real("softcap", kCrossEntropy, 0);
  problem.z_loss = line.real("z_loss", kCrossEntropy, 0);
  problem.logit_scale = line.real("logit_scale", kCrossEntropy, 1);
  problem.has_class_weights = line.is_on("class_weights", kCrossEntropy);
  problem.has_entropy = line.is_on("entropy", kCrossEntropy);
  problem.has_argmax = line.is_on("argmax", kCrossEntropy);
  problem.temperature = line.real("temperature", kDivergences);
  problem.beta = line.real("beta", kWithBeta);
  problem.delta = line.real("delta", kHuber);
  problem.alpha = line.real("alpha", kFocal);
  problem.gamma = line.real("gamma", kFocal);
  problem.has_weights = line.is_on("weights", kPointwise);
  problem.has_pos_weights = line.is_on("pos_weights", kBce);
  problem.has_targets_gradient = line.is_on("targets_gradient", kRegression);
  workload.ignored_share = line.real("ignored", kRowLosses, 0);
}

void parse_targets(const Line& line, Workload& workload) {
  Problem& problem = workload.problem;
  const double share = workload.ignored_share;
  if (!(share >= 0 && share < 1)) refuse("ignored must be at least 0 and below 1");
  if (!kCrossEntropy.holds(problem.loss)) {
    static_cast<void>(line.word("targets", kDense, "dense"));
    problem.has_row_mask = share > 0;
  } else if (line.word("targets", kSoftOrNot, "index") != 0) {
    if (share > 0) refuse("soft targets cannot be ignored");
    problem.target_kind = LOSSRT_TARGET_SOFT;
  } else if (problem.target_kind == LOSSRT_TARGET_INDEX_U8) {
    if (share > 0) problem.ignore_index = UINT8_MAX;
    if (problem.classes > (share > 0 ? 255 : 256)) refuse("u8 cannot index that many classes");
  }
}

Workload parse_workload(const Line& line) {
  Workload workload;
  Problem& problem = workload.problem;
  workload.name = line.text("name", "");
  if (workload.name.empty()) refuse("name is empty");
  problem.loss = line.word("loss", kLosses, "");
  problem.dtype = line.word("dtype", kDtypes, "");
  problem.rows = line.extent("rows", "");
  problem.classes = line.extent("classes", "");
  problem.inner = line.extent("inner", "1");
  static_cast<void>(problem.elements());
  parse_options(line, workload);
  parse_targets(line, workload);
  return workload;
}

}  // namespace

std::vector<Workload> read_workloads(const std::string& path) {
  const std::string text = read_text(path);
  std::string_view rest = text;
  std::vector<Workload> workloads;
  std::vector<std::string> columns;
  char separator = ',';
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = take_line(rest);
    if (line.starts_with('#') || line.find_first_not_of(",;\t \"") == line.npos) continue;
    try {
      if (columns.empty()) {
        if (const size_t at = line.find_first_of(",;\t"); at != line.npos) separator = line[at];
        columns = parse_header(split(line, separator));
        continue;
      }
      Workload workload = parse_workload(Line(columns, split(line, separator)));
      if (std::ranges::count(workloads, workload.name, &Workload::name) > 0) {
        refuse(fmt::format("the name '{}' is repeated", workload.name));
      }
      workloads.push_back(std::move(workload));
    } catch (const std::invalid_argument& error) {
      throw std::runtime_error(fmt::format("{}: line {}: {}", path, number, error.what()));
    }
  }
  if (workloads.empty()) throw std::runtime_error(path + ": it lists no workloads");
  return workloads;
}

}  // namespace lossrt::tools
