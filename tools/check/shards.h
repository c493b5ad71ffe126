// Runs a cross entropy as all of its ranks would, with copies in the all-gather's place.
#pragma once

#include <cstdint>
#include <vector>

#include "check/random.h"
#include "check/runner.h"

namespace lossrt::check {

struct Sharding {
  // The classes of one run. A shard's later pieces are fed with accumulate_statistics.
  struct Piece {
    int64_t shard;
    int64_t first_class;
    int64_t classes;
  };

  int64_t shards = 0;
  std::vector<Piece> pieces{};
  int64_t surplus_classes = 0;  // by how much the descriptor's total_classes exceeds the run's
  bool forward_first = false;   // step 0 is a forward plan's
};

// One piece for each shard, in the order of the classes.
Sharding sharding_of(const std::vector<int64_t>& widths);
// Uneven and empty pieces, on shards in any order.
Sharding draw_sharding(Random& random, int64_t classes);

// Step 0 of one piece of `whole`, a case without shards, before it is given its statistics.
CrossEntropyCase shard_of(const CrossEntropyCase& whole, const Sharding& sharding, size_t piece);

// Step 0 of every piece. The result is all_statistics.
std::vector<std::byte> gather_statistics(Runner& runner, const CrossEntropyCase& whole,
                                         const Sharding& sharding);
// Step 1 of every piece, with their gradients joined. Throws if their other outputs differ.
Outputs finish_shards(Runner& runner, const CrossEntropyCase& whole, const Sharding& sharding,
                      const std::vector<std::byte>& all_statistics);

// Both steps. As with Runner, the second also holds the outputs to the plan's guarantee.
Outputs run_sharded(Runner& runner, const CrossEntropyCase& whole, const Sharding& sharding);
Outputs check_sharded(Runner& runner, CrossEntropyCase whole, const Sharding& sharding);

}  // namespace lossrt::check
