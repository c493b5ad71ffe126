// A case as one line of text.
#include <fmt/format.h>

#include "check/case.h"

namespace lossrt::check {
namespace {

// Names only what differs from the defaults.
class Description {
 public:
  explicit Description(const Shape& shape)
      : text_(fmt::format("[{}, {}, {}]", shape.batches, shape.rows, shape.columns)) {}

  void flag(const char* name, bool on) {
    if (on) text_ += fmt::format(" {}", name);
  }
  void number(const char* name, double value, double usual = 0) {
    if (value != usual) text_ += fmt::format(" {}={:g}", name, value);
  }
  void triple(const char* name, int64_t first, int64_t second, int64_t third) {
    if ((first | second | third) != 0) {
      text_ += fmt::format(" {}={{{},{},{}}}", name, first, second, third);
    }
  }
  void placement(const char* name, const Placement& at) {
    triple(name, at.misalignment, at.padding, at.batch_padding);
  }
  void shared(const auto& test) {
    number("reduction", test.options.reduction, -1);
    number("loss_type", test.options.loss_type);
    number("empty_mean", test.options.empty_mean);
    triple("surplus", test.surplus.batches, test.surplus.rows, test.surplus.columns);
    placement("input_at", test.input_at);
    placement("targets_at", test.targets_at);
    placement("gradient_at", test.gradient_at);
    flag("planned_strides", test.planned_strides);
    flag("in_place", test.in_place);
    flag("zero_padding", test.zero_padding);
    flag(test.broadcast_upstream ? "broadcast_upstream" : "upstream", !test.upstream.empty());
    flag("accumulate_loss", !test.prior_loss.empty());
    number("normalizer", test.normalizer.value_or(-1), -1);
    number("gradient_scale", test.gradient_scale.value_or(1) * test.gradient_scale_value, 1);
    flag("batch_invariant", test.preference.batch_invariant);
    flag("allow_compile", test.preference.allow_compile);
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

}  // namespace

std::string describe(const CrossEntropyCase& test) {
  Description description(test.shape);
  description.shared(test);
  description.number("layout", test.options.layout);
  description.number("target_kind", test.options.target_kind);
  description.number("invalid_target", test.options.invalid_target);
  description.number("ignore_index", static_cast<double>(test.options.ignore_index), -100);
  description.number("label_smoothing", test.options.label_smoothing);
  description.number("z_loss", test.options.z_loss);
  description.number("softcap", test.options.softcap);
  description.number("logit_scale", test.options.logit_scale, 1);
  description.flag("has_entropy", test.options.has_entropy != 0);
  description.flag("has_argmax", test.options.has_argmax != 0);
  description.flag("class_weights", !test.class_weights.empty());
  description.flag("row_weights", !test.row_weights.empty());
  description.flag("upstream_lse", !test.upstream_lse.empty());
  description.flag("upstream_entropy", !test.upstream_entropy.empty());
  if (test.options.shards != 0) {
    description.number("step", static_cast<double>(test.shard.step), -1);
    description.number("first_class", static_cast<double>(test.shard.first_class));
  }
  return description.text();
}

std::string describe(const DivergenceCase& test) {
  Description description(test.shape);
  description.shared(test);
  description.number("temperature", test.options.temperature, 1);
  description.number("beta", test.options.beta, 0.5);
  description.flag("row_mask", !test.row_mask.empty());
  description.flag("row_weights", !test.row_weights.empty());
  return description.text();
}

std::string describe(const PointwiseCase& test) {
  Description description(test.shape);
  description.shared(test);
  description.number("beta", test.options.beta, 1);
  description.number("delta", test.options.delta, 1);
  description.number("alpha", test.options.alpha, 0.25);
  description.number("gamma", test.options.gamma, 2);
  description.flag(test.broadcast_weights ? "broadcast_weights" : "weights", !test.weights.empty());
  description.number("weights_type", test.options.weights_type);
  description.placement("weights_at", test.weights_at);
  description.flag(test.broadcast_pos_weights ? "broadcast_pos_weights" : "pos_weights",
                   !test.pos_weights.empty());
  description.flag("has_targets_gradient", test.options.has_targets_gradient != 0);
  description.placement("targets_gradient_at", test.targets_gradient_at);
  description.flag("targets_in_place", test.targets_in_place);
  return description.text();
}

}  // namespace lossrt::check
