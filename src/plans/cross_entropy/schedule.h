// A cross entropy's launches on a GPU: grids, shared memory and workspace for each walk.
#pragma once

#include "plans/cross_entropy/choices.h"
#include "plans/launches.h"

namespace lossrt::plans::cross_entropy {

// Beyond this, one thread's sums would be too long for the error bound.
constexpr int64_t kMostSoloClasses = 128;

// What a row takes in shared memory: its logits, and its targets if they are soft.
int64_t staged_row_bytes(const Desc& desc);

// The most that a wide block keeps on chip while enough others share its multiprocessor.
int64_t resident_slice_bytes(const cuda::Properties& device);

// See kernels::cross_entropy::is_heavy.
bool is_heavy(const Desc& desc);

// The limit of the walk that the descriptor exceeds, or null.
const char* schedule_limit(const Desc& desc, const cuda::Properties& device, const Walk& walk);

class Schedule {
 public:
  // The workspace serves every run of the descriptor, whatever its extents and strides.
  Schedule(const Desc& desc, const cuda::Properties& device, const Choice& choice);

  uint64_t workspace_bytes() const { return workspace_bytes_; }
  void launch(const Desc& desc, const Run& run, void* workspace, Launcher& launcher) const;

 private:
  struct Context;

  void launch_count(Context& context) const;
  // Each returns the number of totals that it leaves.
  int64_t launch_narrow(const Context& context) const;
  int64_t launch_wide(const Context& context) const;
  int64_t launch_strided(const Context& context) const;

  cuda::Properties device_;
  Choice choice_;
  Extent counted_;
  Extent records_;
  Summation summation_;
  uint64_t workspace_bytes_ = 0;
};

}  // namespace lossrt::plans::cross_entropy
