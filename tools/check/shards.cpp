// Runs a cross entropy as all of its ranks would, with copies in the all-gather's place.
#include "check/shards.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "check/judge.h"

namespace lossrt::check {
namespace {

using Piece = Sharding::Piece;

std::vector<double> columns_of(const std::vector<double>& values, int64_t width,
                               const Piece& piece) {
  std::vector<double> part;
  for (auto row = values.begin(); row != values.end(); row += width) {
    part.insert(part.end(), row + piece.first_class, row + piece.first_class + piece.classes);
  }
  return part;
}

CrossEntropyCase as_forward(CrossEntropyCase test) {
  test.options.pass = LOSSRT_PASS_FORWARD;
  test.preference.sku.clear();
  test.upstream = test.upstream_lse = test.upstream_entropy = {};
  test.gradient_scale.reset();
  test.zero_padding = false;
  return test;
}

std::string describe(const Sharding& sharding) {
  std::string text = sharding.forward_first ? "forward_first shards" : "shards";
  for (const auto& [shard, first_class, classes] : sharding.pieces) {
    text += fmt::format(" {}:{}+{}", shard, first_class, classes);
  }
  return text;
}

}  // namespace

Sharding sharding_of(const std::vector<int64_t>& widths) {
  Sharding sharding;
  int64_t first_class = 0;
  for (const int64_t width : widths) {
    sharding.pieces.push_back({sharding.shards++, first_class, width});
    first_class += width;
  }
  return sharding;
}

Sharding draw_sharding(Random& random, int64_t classes) {
  std::vector<int64_t> widths(random.pick({1, 2, 2, 3, 5}));
  int64_t left = classes;
  for (int64_t& width : widths) {
    const int64_t even = std::min(left, classes / std::ssize(widths) + 1);
    width = random.pick<int64_t>({0, even, even, random.between(0, left)});
    left -= width;
  }
  widths[random.between(0, std::ssize(widths) - 1)] += left;

  Sharding sharding = sharding_of(widths);
  std::vector<Piece>& pieces = sharding.pieces;
  for (int64_t i = 1; i < std::ssize(pieces); ++i)
    std::swap(pieces[i], pieces[random.between(0, i)]);
  if (random.chance(0.3)) sharding.shards = std::min(sharding.shards, random.between(1, 2));
  for (int64_t i = 0; i < std::ssize(pieces); ++i) pieces[i].shard = i % sharding.shards;
  if (random.chance(0.2)) sharding.surplus_classes = random.magnitude(1000);
  sharding.forward_first = random.chance(0.3);
  return sharding;
}

CrossEntropyCase shard_of(const CrossEntropyCase& whole, const Sharding& sharding, size_t piece) {
  const Piece& own = sharding.pieces.at(piece);
  const int64_t total = whole.shape.columns;
  CrossEntropyCase test = whole;
  test.shape.columns = own.classes;
  test.surplus.columns +=
      std::ranges::max(sharding.pieces, {}, &Piece::classes).classes - own.classes;
  test.input = columns_of(whole.input, total, own);
  test.targets = columns_of(whole.targets, total, own);
  test.options.shards = sharding.shards;
  test.options.total_classes = total + sharding.surplus_classes;
  test.shard.first_class = own.first_class;
  if (sharding.surplus_classes != 0) test.shard.total_classes = total;
  return test;
}

std::vector<std::byte> gather_statistics(Runner& runner, const CrossEntropyCase& whole,
                                         const Sharding& sharding) {
  const tools::Plan plan = plan_for(runner.device(), shard_of(whole, sharding, 0));
  const size_t bytes = tools::info_of(plan).exchange_bytes;
  std::vector<std::byte> all(sharding.shards * bytes, static_cast<std::byte>(Poison::kHuge));
  std::vector<bool> begun(sharding.shards);
  for (size_t piece = 0; piece < sharding.pieces.size(); ++piece) {
    const int64_t shard = sharding.pieces[piece].shard;
    const auto own = std::span(all).subspan(shard * bytes, bytes);
    CrossEntropyCase test = shard_of(whole, sharding, piece);
    test.shard.accumulate = begun[shard];
    test.shard.statistics.assign(own.begin(), own.end());
    std::ranges::copy(runner.run(test, plan).statistics, own.begin());
    begun[shard] = true;
  }
  return all;
}

Outputs finish_shards(Runner& runner, const CrossEntropyCase& whole, const Sharding& sharding,
                      const std::vector<std::byte>& all_statistics) {
  const tools::Plan plan = plan_for(runner.device(), shard_of(whole, sharding, 0));
  const bool has_gradient = whole.options.pass != LOSSRT_PASS_FORWARD;
  std::vector<double> gradient(has_gradient ? whole.shape.elements() : 0);
  std::vector<double> padding;
  Outputs first;
  for (size_t piece = 0; piece < sharding.pieces.size(); ++piece) {
    CrossEntropyCase test = shard_of(whole, sharding, piece);
    test.shard.step = 1;
    test.shard.statistics = all_statistics;
    Outputs outputs = runner.run(test, plan);
    for (int64_t i = 0; i < std::ssize(outputs.gradient); ++i) {
      const int64_t column = test.shard.first_class + i % test.shape.columns;
      gradient[i / test.shape.columns * whole.shape.columns + column] = outputs.gradient[i];
    }
    padding.insert(padding.end(), outputs.zeroed_padding.begin(), outputs.zeroed_padding.end());
    outputs.gradient.clear();
    if (piece == 0) first = outputs;
    require_identical(first, outputs);
  }
  first.gradient = std::move(gradient);
  first.zeroed_padding = std::move(padding);
  return first;
}

Outputs run_sharded(Runner& runner, const CrossEntropyCase& whole, const Sharding& sharding) {
  const auto statistics =
      gather_statistics(runner, sharding.forward_first ? as_forward(whole) : whole, sharding);
  return finish_shards(runner, whole, sharding, statistics);
}

Outputs check_sharded(Runner& runner, CrossEntropyCase whole, const Sharding& sharding) {
  round_to_storage(whole);
  const tools::Plan plan = plan_for(runner.device(), shard_of(whole, sharding, 0));
  lossrt_guarantee guarantee = tools::guarantee_of(plan);
  const double merges =
      0x1p-21 * static_cast<double>(std::ssize(sharding.pieces) - sharding.shards);
  guarantee.loss_relative += merges;
  guarantee.gradient_relative += merges;
  try {
    Outputs outputs = run_sharded(runner, whole, sharding);
    judge(whole, outputs, guarantee, runner.errors());
    return outputs;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}; {} {}", tools::info_of(plan).sku, error.what(),
                                         check::describe(whole), describe(sharding)));
  }
}

}  // namespace lossrt::check
