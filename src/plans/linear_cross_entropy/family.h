// Cross entropy from hidden states.
#pragma once

#include "plans/cross_entropy/options.h"
#include "plans/linear/layer.h"

namespace lossrt::plans::linear_cross_entropy {

constexpr std::string_view kName = "linear_cross_entropy";

struct LinearCrossEntropy {
  using Desc = lossrt_linear_cross_entropy_desc;
  using Args = lossrt_linear_cross_entropy_args;
  struct Run {
    linear::Run layer;
    cross_entropy::Params loss;  // of all rows, without tensors and extents
  };

  static Desc default_desc();
  static Args default_args();
  static int32_t loss_of(const Desc& /*desc*/) { return LOSSRT_LOSS_LINEAR_CROSS_ENTROPY; }

  static void check(const Desc& desc);
  static void list_operands(const Desc& desc, const Args& args, const Needs& needs,
                            Operands& operands);
  static Run bind(const Desc& desc, const Args& args, const Operands& operands);

  static linear::Layer layer_of(const Desc& desc);
  // If a row's statistics pass through this many merges, and its gradient replaces its logits.
  static lossrt_guarantee guarantee_of(const Desc& desc, int32_t logits_dtype, int64_t merges,
                                       int64_t row_chunks);
};

}  // namespace lossrt::plans::linear_cross_entropy
