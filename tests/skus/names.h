// SKU names: those that were released, and a small problem that any name serves.
#pragma once

#include <lossrt.h>

#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace lossrt::test {

// The text of a file in this folder.
std::string_view embedded_sku_file(std::string_view name);

// Those that release 1.0 selects on such a GPU. Architecture 0 is the host.
std::vector<std::string> released_skus(int architecture, int max_cluster_blocks);

using AnyDesc = std::variant<lossrt_cross_entropy_desc, lossrt_linear_cross_entropy_desc,
                             lossrt_pointwise_desc, lossrt_divergence_desc, lossrt_rescale_desc>;

// A mean, with rows long enough that every level of the SKU's sums has several terms.
AnyDesc problem_for(std::string_view sku);

}  // namespace lossrt::test
