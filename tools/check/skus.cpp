// Finds a device's SKUs through the candidates calls, and reads their geometry from their names.
#include "check/skus.h"

#include <map>
#include <sstream>
#include <tuple>

#include "check/draws.h"
#include "device/elements.h"

namespace lossrt::tools {
namespace {

constexpr size_t kVariantField = 3;
constexpr size_t kWalkField = 4;

using Found = std::map<std::tuple<std::string, bool, int32_t>, Sku>;

// Adds the SKUs that differ from `like` only in their variants and walks.
void find_skus(const Device& device, const Sku& like, Found& found) {
  const Family& family = family_of(like.loss);
  const auto add = [&](const std::string& name) {
    Sku sku = like;
    sku.name = name;
    sku.walk = walk_of(name);
    sku.variant = variant_of(name);
    found.try_emplace({name, sku.sharded, sku.layout}, sku);
  };
  for (const std::string_view variant : family.variants) {
    if (like.sharded && variant == "nll") continue;
    Case test = like.blank_case();
    test.shape = {1, 9, 1};
    family.apply_variant(test, variant, nullptr);
    if (like.sharded) {
      test.descriptor.set("shards", 2);
      test.descriptor.set("total_classes", INT32_MAX);
    }
    if (family.draw_walks != nullptr) {
      Random random(1);
      for (const std::string& walk : family.draw_walks({1, 9, 61}, random)) {
        for (const char* name : candidates_for(device, test)) add(with_walk(name, walk));
      }
      // Select takes it only under a cap, at sizes that the oracle could not follow.
      const std::string own = candidates_for(device, test).front();
      if (variant == "hopper_by_classes" && split(own, '.').at(kVariantField) == "hopper") {
        for (const char* walk : {"classes_c24", "tiles_r4_c24"})
          add(with_variant(with_walk(own, walk), variant));
      }
      continue;
    }
    // Some walks decline long rows, and others may decline short ones.
    for (const int64_t classes : {2, 500, 1 << 20}) {
      test.shape = {1, 64, classes};
      for (const char* name : candidates_for(device, test)) add(name);
    }
  }
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::string variant_of(std::string_view sku) {
  std::string variant = split(sku, '.').at(kVariantField);
  for (const std::string_view suffix : {"_blas", "_avx512", "_avx2", "_neon"}) {
    if (variant.ends_with(suffix)) variant.resize(variant.size() - suffix.size());
  }
  return variant;
}

Walk walk_of(std::string_view sku) {
  const std::string name = split(sku, '.').at(kWalkField);
  const std::vector<std::string> parts = split(name, '_');
  Walk walk{name, parts.at(0)};
  for (const std::string& part : std::span(parts).subspan(1)) {
    if (walk.kind == "host" || part == "async" || part == "prefetch" || part == "split") continue;
    (part[0] == 'c' || part[0] == 's' ? walk.slices : walk.lanes) = std::stoll(part.substr(1));
  }
  return walk;
}

std::string with_walk(std::string_view sku, std::string_view walk) {
  const size_t end = sku.rfind('.');
  const size_t start = sku.rfind('.', end - 1) + 1;
  return std::string(sku).replace(start, end - start, walk);
}

std::string with_variant(std::string_view sku, std::string_view variant) {
  const std::string old = split(sku, '.').at(kVariantField);
  return std::string(sku).replace(sku.rfind('.' + old + '.') + 1, old.size(), variant);
}

Case Sku::blank_case() const {
  Case test(loss);
  test.preference.sku = name;
  test.descriptor.set("pass", pass);
  test.descriptor.set("dtype", dtype);
  test.descriptor.set_if_present("layout", layout);
  return test;
}

std::string why_unavailable(const Device& device, const Family& family) {
  Case test(family.first_loss);
  test.shape = {1, 1, 1};
  family.apply_variant(test, family.variants.front(), nullptr);
  try {
    plan_for(device, test);
  } catch (const StatusError& error) {
    if (error.status() != LOSSRT_STATUS_NO_CUBLASLT) throw;
    return error.what();
  }
  return "";
}

std::vector<Sku> skus_of(const Device& device) {
  Found found;
  for (const auto& [family, sharded] : kinds_of_cases()) {
    if (!why_unavailable(device, *family).empty()) continue;
    for (const int32_t loss : family->losses()) {
      for (const auto& [word, pass] : tables::kPassWords) {
        for (const int32_t dtype : kDtypes) {
          Sku like{"", {}, "", loss, pass, dtype, LOSSRT_LAYOUT_CLASSES_LAST, sharded};
          find_skus(device, like, found);
          like.layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
          if (!sharded && family->calls.descriptor.has("layout")) find_skus(device, like, found);
        }
      }
    }
  }
  std::vector<Sku> skus;
  skus.reserve(found.size());
  for (const auto& [key, sku] : found) skus.push_back(sku);
  return skus;
}

}  // namespace lossrt::tools
