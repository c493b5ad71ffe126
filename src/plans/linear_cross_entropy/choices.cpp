// The cost model, and the search over chunk sizes.
#include "plans/linear_cross_entropy/choices.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "plans/choose.h"

namespace lossrt::plans::linear_cross_entropy {
namespace {

constexpr int64_t kMostChunks = 16384;
constexpr int64_t kSmallestChunk = 8;
constexpr int64_t kProductTile = 256;

// An H100's figures serve for every device, so that all ranks of a sharded run choose alike.
constexpr double kFlopsPerSecondIn16Bits = 620e12;  // 610 to 670 under its power cap
constexpr double kFlopsPerSecond = 50e12;
constexpr double kBytesPerSecond = 3e12;
constexpr double kSecondsPerLaunch = 15e-6;  // with the last, partly filled wave of a product
constexpr double kSecondsPerExchange = 30e-6;
// Memory is worth having too: it is given up where it buys less than a tenth of a pass over it.
constexpr double kSecondsPerWorkspaceByte = 0.1 / kBytesPerSecond;

double expected_seconds(const Desc& desc, const Tiling& tiling) {
  const auto number = [](int64_t value) { return static_cast<double>(value); };
  const double chunks = number(tiling.rows.count() * tiling.classes.count());
  const double rows = number(desc.rows) / number(tiling.rows.count());
  const double classes = number(desc.classes) / number(tiling.classes.count());
  const double features = number(desc.features);
  const double element = element_bytes(desc.dtype);
  const double real = element_bytes(real_dtype(desc.dtype));
  const double logits = rows * classes * element_bytes(logits_dtype(desc));

  const auto moving = [](double bytes) { return kSecondsPerLaunch + (bytes / kBytesPerSecond); };
  // Arithmetic hides traffic only in part. `summed` elements are read and written as Reals.
  const auto product = [&](double summed) {
    const double flops = 2 * rows * classes * features;
    const double bytes = logits + ((rows + classes) * features * element) + (summed * 2 * real);
    return kSecondsPerLaunch +
           std::hypot(flops / (element == 2 ? kFlopsPerSecondIn16Bits : kFlopsPerSecond),
                      bytes / kBytesPerSecond);
  };

  // For each chunk. The gradient finds the first chunk of classes still in the workspace.
  double seconds = product(0);
  if (tiling.has_two_steps(desc) || !has_gradient(desc)) seconds += moving(logits);
  if (has_gradient(desc)) {
    const double recomputed = 1 - (number(tiling.classes.size) / number(desc.classes));
    seconds += (recomputed * product(0)) + moving(2 * logits);
  }
  if (desc.hidden_gradient_kind != LOSSRT_GRADIENT_NONE) {
    seconds += product(tiling.classes.count() > 1 ? rows * features : 0);
  }
  if (desc.weight_gradient_kind != LOSSRT_GRADIENT_NONE) {
    const bool summed =
        tiling.rows.count() > 1 || desc.weight_gradient_kind == LOSSRT_GRADIENT_ACCUMULATED;
    seconds += product(summed ? classes * features : 0);
  }
  const double exchanges = desc.shards != 0 ? number(tiling.rows.count()) : 0;
  return (chunks * seconds) + (exchanges * kSecondsPerExchange) +
         (static_cast<double>(tiling.workspace_bytes) * kSecondsPerWorkspaceByte);
}

// The next chunk size below `size`, or 0. Sizes are powers of two up to a product's tile, then
// multiples of it, and at most 64 to an octave.
int64_t smaller_size(int64_t size) {
  if (size <= kSmallestChunk) return 0;
  const auto octave = static_cast<int64_t>(std::bit_floor<uint64_t>(size - 1));
  const int64_t step = std::max(std::min(octave, kProductTile), octave / 64);
  return (size - 1) / step * step;
}

struct Rated {
  Choice choice;
  // Smaller is better: the bytes beyond the cap, and then the time.
  std::pair<uint64_t, double> rating;
};

class Search {
 public:
  Search(const Desc& desc, bool on_host, uint64_t cap)
      : desc_(desc), on_host_(on_host), cap_(cap) {}

  std::optional<Rated> rate(const Choice& choice) const {
    if (decline_reason(desc_, choice) != nullptr) return std::nullopt;
    const Tiling tiling(desc_, on_host_, choice);
    const uint64_t excess = tiling.workspace_bytes - std::min(tiling.workspace_bytes, cap_);
    return Rated{choice, {excess, expected_seconds(desc_, tiling)}};
  }

  // Improves `best` with each size below `limit` on one axis of `choice`.
  void try_sizes(Choice choice, int64_t Choice::* axis, int64_t limit,
                 std::optional<Rated>& best) const {
    for (int64_t size = smaller_size(limit); size != 0; size = smaller_size(size)) {
      choice.*axis = size;
      const std::optional<Rated> rated = rate(choice);
      if (rated && (!best || rated->rating < best->rating)) best = rated;
    }
  }

 private:
  const Desc& desc_;
  bool on_host_;
  uint64_t cap_;
};

std::string walk_name(const Choice& choice) {
  if (choice.rows == 0) return choice.classes == 0 ? "whole" : text("classes_c{}", choice.classes);
  return choice.classes == 0 ? text("rows_r{}", choice.rows)
                             : text("tiles_r{}_c{}", choice.rows, choice.classes);
}

}  // namespace

std::vector<Choice> ranked_choices(const Desc& desc, bool on_host, uint64_t cap) {
  const Search search(desc, on_host, cap);
  std::vector<Rated> found{*search.rate({})};
  // On each axis the best size and, for tuning, the best of those up to half as large.
  for (auto [axis, limit] :
       {std::pair{&Choice::rows, desc.rows}, std::pair{&Choice::classes, desc.classes}}) {
    for (int i = 0; i < 2; ++i) {
      std::optional<Rated> best;
      search.try_sizes({}, axis, limit, best);
      if (!best) break;
      found.push_back(*best);
      limit = (best->choice.*axis / 2) + 1;
    }
  }
  std::optional<Rated> tiles;
  for (int64_t rows = kSmallestChunk; rows < desc.rows; rows *= 2) {
    search.try_sizes({rows, 0}, &Choice::classes, desc.classes, tiles);
  }
  if (tiles) found.push_back(*tiles);

  std::ranges::sort(found, {}, &Rated::rating);
  std::vector<Choice> choices(found.size());
  std::ranges::transform(found, choices.begin(), &Rated::choice);
  return choices;
}

const char* decline_reason(const Desc& desc, const Choice& choice) {
  const int64_t chunks =
      Chunks(desc.rows, choice.rows).count() * Chunks(desc.classes, choice.classes).count();
  return chunks > kMostChunks ? "it would take more than 16384 chunks" : nullptr;
}

std::string sku_name(const Desc& desc, const Choice& choice) {
  return text("linear_cross_entropy.{}.{}.{}.{}.v1", pass_name(desc.pass), dtype_name(desc.dtype),
              logits_dtype(desc) == desc.dtype ? "plain" : "real_logits", walk_name(choice));
}

std::optional<Choice> parse_sku(std::string_view name) {
  // Anything amiss shows when the name is made again.
  const auto size_after = [&](std::string_view mark) {
    int32_t size = 0;
    if (const size_t found = name.rfind(mark); found != std::string_view::npos) {
      std::from_chars(name.data() + found + mark.size(), name.data() + name.size(), size);
    }
    return std::max(size, 0);
  };
  const Choice choice{size_after("_r"), size_after("_c")};
  Desc any = default_desc();
  for (const int32_t type : {LOSSRT_VALUE_TYPE_INPUT, LOSSRT_VALUE_TYPE_REAL}) {
    any.logits_type = type;
    const auto name_for = [&](const Desc& desc) { return sku_name(desc, choice); };
    if (names_some_pass_and_dtype(name, any, name_for)) return choice;
  }
  return std::nullopt;
}

}  // namespace lossrt::plans::linear_cross_entropy
