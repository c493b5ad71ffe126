// The order of the work of any loss from hidden states. For each chunk of rows: the statistics of
// all its chunks of classes, and then their gradients.
#pragma once

#include <concepts>

#include "plans/linear/gradients.h"

namespace lossrt::plans::linear {

// From a chunk's hidden states to its loss, and to the gradient of its logits.
template <class S>
concept Stage = requires(const S& stage, Chunk chunk) {
  stage.begin();
  // The chunks of some rows' classes come from the last down, so the first is the latest.
  stage.statistics(chunk);
  // They then come from the first up. That one also writes the rows' outputs, and is the only one
  // in a forward pass. The result is of the layer's dtype.
  { stage.gradient(chunk) } -> std::same_as<Matrix>;
  stage.end();
};

// The whole loss, or one step of a sharded one. A step finishes one chunk of rows and starts the
// next, so that an exchange fits between two.
template <Stage S, Products P>
void run_schedule(const Call& call, const S& stage, const P& products) {
  const LayerGradients gradients(call, products);
  const auto start = [&](Range rows) {
    for (int64_t i = call.classes.count() - 1; i >= 0 && rows.count != 0; --i) {
      stage.statistics({rows, call.classes[i]});
    }
  };
  const auto finish = [&](Range rows) {
    for (int64_t i = 0; i < call.classes.count() && rows.count != 0; ++i) {
      const Matrix of_logits = stage.gradient({rows, call.classes[i]});
      if (!call.layer.has_gradient()) return;
      gradients.add({rows, call.classes[i]}, of_logits);
    }
  };
  const bool sharded = call.layer.is_sharded;
  const int64_t last = sharded ? call.tiling.rows.count() : call.rows.count();
  for (int64_t step = call.run.step; step <= (sharded ? call.run.step : last); ++step) {
    step == 0 ? stage.begin() : finish(call.rows[step - 1]);
    if (step != last) start(call.rows[step]);
  }
  if (sharded && call.run.step != last) return;
  zero_empty_sums(call, products);
  stage.end();
}

}  // namespace lossrt::plans::linear
