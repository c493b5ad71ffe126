// The buffers of `lossrt run`: its files, checked against each other and placed on the device.
#pragma once

#include "command/commands.h"
#include "npy/npy.h"
#include "problem/call.h"

namespace lossrt::tools {

// A buffer that was not asked for is empty, and so null.
struct RunOperands {
  RunOperands(const Device& device, const RunRequest& request, bool with_gradient);

  [[nodiscard]] Arguments arguments(int32_t pass) const;

  Problem problem;
  Shape input_shape;
  Shape term_shape;  // of the losses before reduction
  Shape loss_shape;
  std::vector<std::string> files_read;
  bool broadcast_upstream = false;
  bool broadcast_weights = false;
  bool broadcast_pos_weights = false;
  Buffer input, targets, upstream, upstream_lse, upstream_entropy;
  Buffer class_weights, row_weights, row_mask, weights, pos_weights;
  Buffer loss, gradient, targets_gradient, lse, entropy, argmax, invalid_count;

 private:
  Array read(const std::string& path);
  void split_input_shape(const std::string& path);
  void load_input(const Device& device, const RunRequest& request);
  void load_targets(const Device& device, const std::string& path);
  void load_row_mask(const Device& device, const std::string& path);
  void load_weights(const Device& device, const RunRequest& request);
  void allocate_outputs(const Device& device, const RunRequest& request, bool with_gradient);
};

}  // namespace lossrt::tools
