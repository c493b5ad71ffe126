// Finds a device's SKUs through the candidates calls, and reads their geometry from their names.
#include "check/skus.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <stdexcept>
#include <tuple>

#include "check/format.h"
#include "check/reference.h"

namespace lossrt::check {
namespace {

constexpr size_t kVariantField = 3;
constexpr size_t kWalkField = 4;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

class Finder {
 public:
  explicit Finder(const tools::Device& device) : device_(device) {}

  void add_cross_entropy(Family family, int32_t pass, int32_t dtype, int32_t layout,
                         std::string_view variant) {
    CrossEntropyCase test;
    test.options.pass = pass;
    test.options.dtype = dtype;
    test.options.layout = layout;
    test.shape = {1, 1, 1};
    apply_variant(test, variant);
    if (family == Family::kSharded) {
      test.options.shards = 2;
      test.options.total_classes = INT32_MAX;
    }
    add_at_each_length(test, family, LOSSRT_LOSS_CROSS_ENTROPY, layout);
  }

  void add_divergence(int32_t pass, int32_t dtype, int32_t loss) {
    DivergenceCase test;
    test.options.pass = pass;
    test.options.dtype = dtype;
    test.options.loss = loss;
    add_at_each_length(test, Family::kDivergence, loss, LOSSRT_LAYOUT_CLASSES_LAST);
  }

  void add_pointwise(int32_t pass, int32_t dtype, int32_t loss) {
    PointwiseCase test;
    test.options.pass = pass;
    test.options.dtype = dtype;
    test.options.loss = loss;
    test.shape = {1, 1, 1 << 20};
    add(descriptor_of(test), Family::kPointwise, loss, LOSSRT_LAYOUT_CLASSES_LAST);
  }

  [[nodiscard]] std::vector<Sku> skus() const {
    std::vector<Sku> skus;
    skus.reserve(found_.size());
    for (const auto& [key, sku] : found_) skus.push_back(sku);
    return skus;
  }

 private:
  // Some walks decline long rows, and others may decline short ones.
  void add_at_each_length(auto test, Family family, int32_t loss, int32_t layout) {
    for (const int64_t classes : {2, 500, 1 << 20}) {
      test.shape = {1, 64, classes};
      add(descriptor_of(test), family, loss, layout);
    }
  }

  void add(const auto& desc, Family family, int32_t loss, int32_t layout) {
    for (const char* name : tools::candidates(device_.context(), desc)) {
      if (found_.contains({name, family, layout})) continue;
      found_[{name, family, layout}] = {
          name,      walk_of(name), family, loss,
          desc.pass, desc.dtype,    layout, split(name, '.').at(kVariantField)};
    }
  }

  const tools::Device& device_;
  std::map<std::tuple<std::string_view, Family, int32_t>, Sku> found_;
};

}  // namespace

Walk walk_of(std::string_view sku) {
  const std::string name = split(sku, '.').at(kWalkField);
  const std::vector<std::string> parts = split(name, '_');
  Walk walk{name, parts.at(0)};
  for (const std::string& part : std::span(parts).subspan(1)) {
    if (part == "async" || part == "prefetch") continue;
    (part[0] == 'c' || part[0] == 's' ? walk.slices : walk.lanes) = std::stoll(part.substr(1));
  }
  return walk;
}

std::vector<Sku> skus_of(const tools::Device& device) {
  Finder finder(device);
  for (const int32_t pass : {LOSSRT_PASS_FORWARD, LOSSRT_PASS_BACKWARD, LOSSRT_PASS_FUSED}) {
    for (const int32_t dtype : kDtypes) {
      for (const std::string_view variant : kVariants) {
        for (const auto& [family, layout] :
             {std::pair{Family::kCrossEntropy, LOSSRT_LAYOUT_CLASSES_LAST},
              {Family::kCrossEntropy, LOSSRT_LAYOUT_CLASSES_MIDDLE},
              {Family::kSharded, LOSSRT_LAYOUT_CLASSES_LAST}}) {
          finder.add_cross_entropy(family, pass, dtype, layout, variant);
        }
      }
      for (const int32_t loss : kDivergences) finder.add_divergence(pass, dtype, loss);
      for (const int32_t loss : kPointwiseLosses) finder.add_pointwise(pass, dtype, loss);
    }
  }
  return finder.skus();
}

void apply_variant(CrossEntropyCase& test, std::string_view variant) {
  if (std::ranges::count(kVariants, variant) == 0) {
    throw std::invalid_argument("no options are known for the variant " + std::string(variant));
  }
  const bool all = variant == "general";
  if (all || variant == "smooth") test.options.label_smoothing = 0.1;
  if (all || variant == "soft") test.options.target_kind = LOSSRT_TARGET_SOFT;
  if (all || variant == "softcap") test.options.softcap = 30;
  if (all || variant == "policy") test.options.has_entropy = test.options.has_argmax = 1;
  if (!all) return;
  test.class_weights.resize(test.shape.columns);
  for (size_t i = 0; i < test.class_weights.size(); ++i) {
    test.class_weights[i] = 0.25 * static_cast<double>((i + 3) % 11);
  }
}

}  // namespace lossrt::check
