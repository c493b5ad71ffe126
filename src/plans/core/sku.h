// The name of a kernel choice: loss.pass.dtype.variant.walk.version.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lossrt::plans {

struct Sku {
  std::string_view loss;
  int32_t pass;
  int32_t dtype;
  std::string_view variant;
  std::string walk;
  int version;  // rises whenever the order of a sum changes

  // The result views `name`.
  static std::optional<Sku> parse(std::string_view name);

  std::string name() const;
  // Users store names, so a SKU also answers to its earlier versions.
  bool answers_to(const Sku& pinned) const;
};

// A copy of the name that lives as long as the process.
const char* intern(const std::string& name);

}  // namespace lossrt::plans
