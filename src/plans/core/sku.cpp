// Reading, writing and keeping SKU names.
#include "plans/core/sku.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <memory>

#include "error.h"
#include "hash.h"
#include "plans/core/fields.h"

namespace lossrt::plans {

std::optional<Sku> Sku::parse(std::string_view name) {
  std::array<std::string_view, 6> parts;
  std::string_view rest = name;
  for (std::string_view& part : parts) {
    part = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  }
  // A part that is amiss keeps its first value, which shows when the name is made again.
  Sku sku{parts[0], LOSSRT_PASS_FORWARD, LOSSRT_DTYPE_F16, parts[3], std::string(parts[4]), 0};
  for (int32_t pass = LOSSRT_PASS_FORWARD; pass <= LOSSRT_PASS_FUSED; ++pass) {
    if (pass_name(pass) == parts[1]) sku.pass = pass;
  }
  for (int32_t dtype = LOSSRT_DTYPE_F16; dtype <= LOSSRT_DTYPE_F64; ++dtype) {
    if (dtype_name(dtype) == parts[2]) sku.dtype = dtype;
  }
  if (!parts[5].empty())
    std::from_chars(parts[5].data() + 1, name.data() + name.size(), sku.version);
  return sku.version > 0 && sku.name() == name ? std::optional(sku) : std::nullopt;
}

std::string Sku::name() const {
  return text("{}.{}.{}.{}.{}.v{}", loss, pass_name(pass), dtype_name(dtype), variant, walk,
              version);
}

bool Sku::answers_to(const Sku& pinned) const {
  return loss == pinned.loss && pass == pinned.pass && dtype == pinned.dtype &&
         variant == pinned.variant && walk == pinned.walk && version >= pinned.version;
}

// Without a lock, which a child would inherit closed if another thread selected during the fork.
const char* intern(const std::string& name) {
  struct Entry {
    std::string name;
    const Entry* next;
  };
  static constinit std::array<std::atomic<const Entry*>, 1024> lists{};
  std::atomic<const Entry*>& list = lists.at(Hash().add(name).value() % lists.size());
  for (const Entry* first = list;;) {
    for (const Entry* entry = first; entry != nullptr; entry = entry->next) {
      if (entry->name == name) return entry->name.c_str();
    }
    auto added = std::make_unique<Entry>(Entry{name, first});
    if (list.compare_exchange_strong(first, added.get())) return added.release()->name.c_str();
  }
}

}  // namespace lossrt::plans
