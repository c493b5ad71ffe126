// Expands the list of released names, and reads a name's parts.
#include "skus/names.h"

#include <algorithm>
#include <sstream>

#include "device/handles.h"
#include "lossrt_tables.h"

namespace lossrt::test {
namespace {

using tools::initialised;

std::vector<std::string> split(const std::string& text, char separator) {
  std::istringstream stream(text);
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

void expand(const std::string& pattern, std::vector<std::string>& names) {
  const size_t open = pattern.find('{');
  const size_t close = pattern.find('}');
  if (open == std::string::npos) {
    names.push_back(pattern);
    return;
  }
  for (const std::string& word : split(pattern.substr(open + 1, close - open - 1), ',')) {
    expand(pattern.substr(0, open) + word + pattern.substr(close + 1), names);
  }
}

// As 4 for "_c" in "wide_t256_c4", or 1 if there is none.
int64_t number_after(const std::string& walk, const char* mark) {
  const size_t found = walk.find(mark, 1);
  return found == std::string::npos ? 1 : std::stoll(walk.substr(found + 2));
}

int32_t value_of(std::span<const tables::Word> words, const std::string& name) {
  const auto found = std::ranges::find(words, name, &tables::Word::name);
  if (found == words.end()) throw std::invalid_argument("no SKU has the part " + name);
  return found->value;
}

template <class Desc>
void set_extents(Desc& desc, const std::string& walk) {
  const int64_t lanes = number_after(walk, "_g");
  const int64_t slices = number_after(walk, "_c") * number_after(walk, "_s");
  if (walk.find("_t") != std::string::npos) {
    desc.rows = 3;
    desc.classes = (number_after(walk, "_t") * (slices == 1 ? 300 : 256 + (9 * slices))) + 5;
  } else {
    desc.rows = (300 / lanes) + 3;
    desc.classes = (walk.starts_with("narrow") ? 23 : 83) * lanes;
  }
}

lossrt_cross_entropy_desc cross_entropy_for(const std::string& variant, const std::string& walk) {
  auto desc = initialised(lossrt_cross_entropy_desc_init);
  set_extents(desc, walk);
  const bool general = variant == "general";
  desc.label_smoothing = general || variant == "smooth" ? 0.1 : 0;
  desc.softcap = general || variant == "softcap" ? 30 : 0;
  desc.has_entropy = desc.has_argmax = general || variant == "policy" ? 1 : 0;
  if (variant == "soft") desc.target_kind = LOSSRT_TARGET_SOFT;
  if (walk.starts_with("strided")) desc.layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
  if (walk.starts_with("shard")) {
    desc.shards = 1;
    desc.total_classes = desc.classes;
  }
  return desc;
}

lossrt_linear_cross_entropy_desc linear_for(const std::string& variant, int32_t pass) {
  auto desc = initialised(lossrt_linear_cross_entropy_desc_init);
  desc.rows = 37;
  desc.features = 72;
  desc.classes = 83;
  desc.has_bias = 1;
  if (variant == "real_logits") desc.logits_type = LOSSRT_VALUE_TYPE_REAL;
  desc.hidden_gradient_kind = desc.weight_gradient_kind = desc.bias_gradient_kind =
      pass == LOSSRT_PASS_FORWARD ? LOSSRT_GRADIENT_NONE : LOSSRT_GRADIENT_INPUT;
  return desc;
}

}  // namespace

std::vector<std::string> released_skus(int architecture, int max_cluster_blocks) {
  std::istringstream file{std::string(embedded_sku_file("release_1.0.txt"))};
  std::vector<std::string> names;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with('#')) continue;
    const std::vector<std::string> words = split(line, ' ');
    const std::string& where = words.at(0);
    if (where == "any" ||
        (where == "host" ? architecture == 0 : architecture >= std::stoi(where))) {
      expand(words.at(1), names);
    }
  }
  std::erase_if(names, [&](const std::string& name) {
    const std::string walk = split(name, '.').at(4);
    return walk.starts_with("wide") && number_after(walk, "_c") > max_cluster_blocks;
  });
  return names;
}

AnyDesc problem_for(std::string_view sku) {
  const std::vector<std::string> parts = split(std::string(sku), '.');
  const int32_t pass = value_of(tables::kPassWords, parts.at(1));
  const int32_t dtype = value_of(tables::kDtypeWords, parts.at(2));
  if (parts[0] == "rescale") return lossrt_rescale_desc{sizeof(lossrt_rescale_desc), dtype, 0};

  const auto finished = [&](auto desc) {
    desc.pass = pass;
    desc.dtype = dtype;
    return desc;
  };
  const int32_t loss = value_of(tables::kLossWords, parts[0]);
  if (loss == LOSSRT_LOSS_CROSS_ENTROPY) return finished(cross_entropy_for(parts[3], parts.at(4)));
  if (loss == LOSSRT_LOSS_LINEAR_CROSS_ENTROPY) return finished(linear_for(parts[3], pass));
  if (loss >= LOSSRT_LOSS_FORWARD_KL) {
    auto desc = initialised(lossrt_divergence_desc_init);
    desc.loss = loss;
    desc.has_row_mask = 1;
    set_extents(desc, parts.at(4));
    return finished(desc);
  }
  auto desc = initialised(lossrt_pointwise_desc_init);
  desc.loss = loss;
  desc.columns = 20'003;
  return finished(desc);
}

}  // namespace lossrt::test
