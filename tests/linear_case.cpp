// Draws linear cross entropies.
#include "linear_case.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "check/format.h"
#include "device/elements.h"

namespace lossrt::test {
namespace {

using check::Random;

// Multiples of 1 / `steps` from `low` to `high`.
std::vector<double> grid_values(Random& random, int64_t count, int steps, int low, int high) {
  std::vector<double> values(count);
  for (double& value : values) {
    value = static_cast<double>(random.between(low * steps, high * steps)) / steps;
  }
  return values;
}

void draw_gradients(LinearCase& test, Random& random) {
  LinearDesc& desc = test.desc;
  const bool forward = desc.pass == LOSSRT_PASS_FORWARD;
  const auto kind = [&](bool possible) {
    return possible
               ? random.pick({LOSSRT_GRADIENT_NONE, LOSSRT_GRADIENT_INPUT, LOSSRT_GRADIENT_INPUT,
                              LOSSRT_GRADIENT_REAL, LOSSRT_GRADIENT_ACCUMULATED})
               : LOSSRT_GRADIENT_NONE;
  };
  do {
    desc.hidden_gradient_kind = kind(!forward);
    desc.weight_gradient_kind = kind(!forward);
    desc.bias_gradient_kind = kind(!forward && desc.has_bias);
  } while (!forward &&
           desc.hidden_gradient_kind + desc.weight_gradient_kind + desc.bias_gradient_kind == 0);
  if (forward) return;

  const bool unreduced = desc.reduction == LOSSRT_REDUCTION_NONE;
  test.args.broadcast_upstream = unreduced && random.chance(0.2);
  const int64_t upstreams = unreduced && !test.args.broadcast_upstream ? test.rows : 1;
  if (random.chance(0.7)) test.upstream = grid_values(random, upstreams, 16, -3, 3);
  if (random.chance(0.3)) test.upstream_lse = grid_values(random, test.rows, 16, -1, 1);
  if (desc.has_entropy && random.chance(0.7)) {
    test.upstream_entropy = grid_values(random, test.rows, 16, -1, 1);
  }
  if (random.chance(0.2)) test.gradient_scale = {6};
  if (random.chance(0.2)) test.args.gradient_scale_value = 0.375;
}

void draw_options(LinearCase& test, Random& random) {
  LinearDesc& desc = test.desc;
  desc.pass = random.pick(
      {LOSSRT_PASS_FORWARD, LOSSRT_PASS_BACKWARD, LOSSRT_PASS_FUSED, LOSSRT_PASS_FUSED});
  desc.reduction = static_cast<int32_t>(random.between(0, 2));
  desc.loss_type = random.chance(0.3);
  desc.empty_mean = random.chance(0.5);
  desc.has_bias = random.chance(0.6);
  desc.has_entropy = random.chance(0.3);
  desc.has_argmax = random.chance(0.4);
  desc.target_kind = static_cast<int32_t>(random.between(0, 2));
  if (desc.target_kind == LOSSRT_TARGET_INDEX_U8) desc.ignore_index = 255;
  desc.invalid_target = static_cast<int32_t>(random.between(0, 1 + (desc.pass == 0)));
  if (desc.invalid_target != LOSSRT_INVALID_TARGET_TOP) {
    if (random.chance(0.3)) desc.label_smoothing = 0.125;
    if (random.chance(0.3)) desc.z_loss = 0.01;
    desc.has_class_weights = random.chance(0.3);
  }
  if (random.chance(0.2)) desc.softcap = 3;
  if (random.chance(0.2)) desc.logit_scale = 0.75;
  desc.has_normalizer = desc.reduction == LOSSRT_REDUCTION_MEAN && random.chance(0.4);
  test.args.accumulate_loss = desc.pass != LOSSRT_PASS_BACKWARD && random.chance(0.2);

  if (!desc.has_bias) test.bias.clear();
  if (desc.has_class_weights) test.class_weights = grid_values(random, test.classes, 8, 0, 4);
  if (random.chance(0.3)) test.row_weights = grid_values(random, test.rows, 2, 0, 2);
  if (desc.has_normalizer && random.chance(0.5)) {
    test.normalizer = {37};
  } else if (desc.has_normalizer) {
    test.args.normalizer_value = 11;
  }
  const bool has_invalid = random.chance(0.2);
  for (int64_t& target : test.targets) {
    if (random.chance(0.15)) target = desc.ignore_index;
    if (has_invalid && random.chance(0.2)) target = test.classes;
  }
  draw_gradients(test, random);
}

void draw_layout(LinearCase& test, Random& random) {
  LinearDesc& desc = test.desc;
  if (random.chance(0.3)) {
    std::vector<int64_t> sizes(random.between(1, 3));
    for (int64_t i = 0; i < test.classes; ++i) ++sizes[random.magnitude(std::ssize(sizes)) - 1];
    if (random.chance(0.3)) sizes.insert(sizes.begin() + random.between(0, 1), 0);
    test.shard(sizes);
  }
  if (random.chance(0.3)) desc.rows += random.between(1, 20);
  if (random.chance(0.2)) {
    const int64_t surplus = random.between(1, 20);
    desc.classes += surplus;
    if (desc.shards != 0) desc.total_classes += surplus;
  }
  for (int64_t* stride : {&desc.hidden_row_stride, &desc.weight_row_stride,
                          &desc.hidden_gradient_row_stride, &desc.weight_gradient_row_stride}) {
    if (random.chance(0.3)) *stride = desc.features + random.between(0, 9);
  }
  if (random.chance(0.3)) test.misalignment = random.between(1, 7);

  const auto chunk = [&](int64_t extent) {
    return std::to_string(random.between(extent / 4, extent) + 1);
  };
  const std::string rows = "_r" + chunk(desc.rows);
  const std::string classes = "_c" + chunk(desc.classes);
  test.walk = random.pick<std::string>(
      {"whole", "rows" + rows, "classes" + classes, "tiles" + rows + classes});
}

}  // namespace

int32_t LinearCase::logits_dtype() const {
  return desc.logits_type == LOSSRT_VALUE_TYPE_INPUT ? desc.dtype : tools::real_dtype(desc.dtype);
}

int32_t LinearCase::gradient_dtype(int32_t kind) const {
  return kind == LOSSRT_GRADIENT_INPUT ? desc.dtype : tools::real_dtype(desc.dtype);
}

std::string LinearCase::sku() const {
  std::ostringstream name;
  name << "linear_cross_entropy." << std::array{"forward", "backward", "fused"}.at(desc.pass) << '.'
       << tools::dtype_name(desc.dtype)
       << (logits_dtype() == desc.dtype ? ".plain." : ".real_logits.") << walk << ".v1";
  return name.str();
}

std::string LinearCase::description() const {
  std::ostringstream line;
  line << sku().substr(sku().find('.') + 1) << ' ' << rows << 'x' << desc.features << 'x' << classes
       << " kinds " << desc.hidden_gradient_kind << desc.weight_gradient_kind
       << desc.bias_gradient_kind << " bias " << desc.has_bias << " misalignment " << misalignment;
  for (const int64_t size : shards) line << " shard " << size;
  return line.str();
}

void LinearCase::shard(std::vector<int64_t> sizes) {
  shards = std::move(sizes);
  desc.shards = std::ssize(shards);
  desc.total_classes = classes;
  desc.classes = std::ranges::max(shards);
}

LinearCase ordinary_linear(int64_t rows, int64_t features, int64_t classes, int32_t dtype,
                           Random& random, int32_t logits_type) {
  LinearCase test;
  LinearDesc& desc = test.desc;
  desc.rows = test.rows = rows;
  desc.features = features;
  desc.classes = test.classes = classes;
  desc.dtype = dtype;
  desc.logits_type = logits_type;
  desc.pass = LOSSRT_PASS_FUSED;
  desc.has_bias = 1;
  desc.hidden_gradient_kind = desc.weight_gradient_kind = desc.bias_gradient_kind =
      LOSSRT_GRADIENT_INPUT;

  const bool fine = tools::element_bytes(test.logits_dtype()) > 2;
  test.hidden = grid_values(random, rows * features, fine ? 32 : 2, -1, 1);
  test.weight = grid_values(random, classes * features, fine ? 128 : 4, -1, 1);
  test.bias = grid_values(random, classes, 8, -2, 2);
  for (int64_t row = 0; row < rows; ++row) test.targets.push_back(random.between(0, classes - 1));
  return test;
}

LinearCase random_linear(Random& random) {
  const int64_t rows = random.chance(0.05) ? 0 : random.magnitude(20);
  const int64_t features = random.chance(0.4) ? 8 * random.between(1, 4) : random.magnitude(70);
  const int64_t classes = random.chance(0.5) ? random.between(1, 200) : random.magnitude(200);
  const int32_t dtype = random.pick(check::kDtypes);
  LinearCase test = ordinary_linear(rows, features, classes, dtype, random, random.chance(0.6));
  draw_options(test, random);
  draw_layout(test, random);
  return test;
}

}  // namespace lossrt::test
