// The order of a linear cross entropy's products and cross entropies, for either back end.
#pragma once

#include "plans/cross_entropy/selection.h"
#include "plans/linear_cross_entropy/engine.h"
#include "plans/plan.h"

namespace lossrt::plans::linear_cross_entropy {

// The cross entropies of a chunk. They are unreduced, in place, and need no workspace.
struct Scorers {
  Scorers(const Device& device, const Desc& desc, const Tiling& tiling);

  using Scorer = PlanOf<cross_entropy::Selection>;
  // For the statistics, the outputs, and the gradient of the first chunk of classes.
  std::unique_ptr<Scorer> main;
  std::unique_ptr<Scorer> backward;  // for the other chunks' gradient, if there is any
};

// One call of `run`: the whole loss, or one step of a sharded one.
class Schedule {
 public:
  // `workspace` is aligned as the tiling asks.
  Schedule(const Desc& desc, const Tiling& tiling, const Scorers& scorers, const Run& run,
           void* workspace, Engine& engine, const Outlet& outlet);

  void run() const;

 private:
  // A part of a gradient, and where it stands in that gradient's sum.
  struct Part {
    int32_t kind;
    Matrix gradient;
    Matrix sum;  // as Reals
    bool first;
    bool last;
    int64_t clear_rows = INT32_MAX;  // of `gradient`, before it reaches `sum`
  };

  void begin() const;
  void gather_statistics(Range rows) const;
  void finish(Range rows) const;
  void end() const;

  Matrix logits_of(Range rows, Range classes) const;
  void compute_logits(Range rows, Range classes) const;
  lossrt_cross_entropy_args scorer_args(Range rows, Range classes, bool with_outputs) const;
  void propagate(Range rows, Range classes) const;
  void add_to_weight(Range rows, Range classes, const Matrix& of_logits) const;
  void add(const Part& part, kernels::Factor left, kernels::Factor right) const;
  Matrix in_workspace(const Extent& extent, int64_t rows, int64_t columns, int32_t dtype) const;

  const Desc& desc_;
  const Tiling& tiling_;
  const Scorers& scorers_;
  const Run& run_;
  void* workspace_;
  Engine& engine_;
  Outlet outlet_;
  Chunks rows_;
  Chunks classes_;
  kernels::linear::RowParams row_params_;
};

}  // namespace lossrt::plans::linear_cross_entropy
