// The buffers of `lossrt run`: its files, checked against each other and placed on the device.
#pragma once

#include "command/commands.h"
#include "files/input_files.h"
#include "problem/call.h"

namespace lossrt::tools {

// A buffer that was not asked for is empty, and so null.
struct RunOperands {
  RunOperands(const Device& device, const RunRequest& request, bool with_gradient);

  [[nodiscard]] Arguments arguments(int32_t pass) const;

  Problem problem;
  Extents input_shape;
  Extents term_shape;  // of the losses before reduction
  Extents loss_shape;
  size_t class_axis = 0;
  size_t stored_class_axis = 0;  // in the buffers
  InputFiles files;
  std::vector<std::string> notes;
  std::string masked_by_overflow;  // the finding, if finite logits became -inf
  bool broadcast_upstream = false;
  bool broadcast_weights = false;
  bool broadcast_pos_weights = false;
  Buffer input, targets, upstream, upstream_lse, upstream_entropy;
  Buffer class_weights, row_weights, row_mask, weights, pos_weights;
  Buffer loss, gradient, targets_gradient, lse, entropy, argmax, invalid_count;

 private:
  void choose_class_axis(const RunRequest& request);
  void split_input_shape(const std::string& path);
  Array floats(const RunRequest& request, const std::string& flag, const std::string& path);
  Buffer converted(const Device& device, Array array, int32_t dtype, const std::string& flag,
                   const std::string& path);
  void load_input(const Device& device, const RunRequest& request);
  void load_targets(const Device& device, const RunRequest& request);
  void load_row_mask(const Device& device, const std::string& path);
  void load_weights(const Device& device, const RunRequest& request);
  void allocate_outputs(const Device& device, const RunRequest& request, bool with_gradient);

  std::map<std::string, Array> arrays_;  // by flag
};

}  // namespace lossrt::tools
