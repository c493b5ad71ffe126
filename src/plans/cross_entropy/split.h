// The launches of the split walk: for a few very long rows, and for the two steps of a shard.
#pragma once

#include "plans/cross_entropy/problem.h"

namespace lossrt::plans::cross_entropy {

class SplitLaunches {
 public:
  SplitLaunches(const Desc& desc, const walks::Walk& walk, WorkspaceCarver& carver);

  void launch(const walks::Schedule& schedule, const Run& run, void* workspace, Launcher& launcher,
              Role main) const;

 private:
  Extent slice_records_;
};

}  // namespace lossrt::plans::cross_entropy
