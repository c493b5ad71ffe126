// The released SKU names, and for any name a small problem with fixed inputs, for tests that
// compare runs bit for bit.
#pragma once

#include "model/case.h"

namespace lossrt::test {

// The text of a file in this folder.
std::string_view embedded_sku_file(std::string_view name);

// Those that release 1.0 selects on such a GPU. Architecture 0 is the host.
std::vector<std::string> released_skus(int architecture, int max_cluster_blocks);

// A mean, with rows long enough that every level of the SKU's sums has several terms.
struct Sample {
  explicit Sample(std::string name);

  // With the SKU pinned, or else the library's choice.
  [[nodiscard]] tools::Plan select(lossrt_context context, bool pinned = true) const;

  // Makes every step of a run, and returns a hash of all its outputs. A refusal is thrown. `wait`
  // is called before and after the steps.
  uint64_t run(const tools::Device& device, const tools::Plan& plan, lossrt_stream stream = nullptr,
               const std::function<void()>& wait = {}) const;

  std::string sku;
  tools::EntryPoints calls;  // with the problem's structs in the place of the defaults
};

}  // namespace lossrt::test
