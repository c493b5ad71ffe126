// Users store SKU names, so every released one selects on every kind of device that it did.
#include <gtest/gtest.h>

#include "gpus.h"
#include "plans/choose.h"
#include "plans/cross_entropy/selection.h"
#include "plans/divergence/selection.h"
#include "plans/linear_cross_entropy/selection.h"
#include "plans/pointwise/selection.h"
#include "plans/rescale/selection.h"
#include "skus/names.h"

namespace lossrt::plans {
namespace {

struct Select {
  template <class Selection>
  std::string with(const typename Selection::Desc& desc) const {
    const lossrt_preference pinned{sizeof pinned, UINT64_MAX, sku.c_str(), 0, 0};
    std::string chosen;
    for_each_candidate<Selection>(desc, device, pinned, false, [&](const Selection& selection) {
      chosen = selection.sku();
      return false;
    });
    return chosen;
  }
  auto operator()(const lossrt_cross_entropy_desc& desc) const {
    return with<cross_entropy::Selection>(desc);
  }
  auto operator()(const lossrt_linear_cross_entropy_desc& desc) const {
    return with<linear_cross_entropy::Selection>(desc);
  }
  auto operator()(const lossrt_pointwise_desc& desc) const {
    return with<pointwise::Selection>(desc);
  }
  auto operator()(const lossrt_divergence_desc& desc) const {
    return with<divergence::Selection>(desc);
  }
  auto operator()(const lossrt_rescale_desc& desc) const {
    return rescale::Selection(desc, device).sku();
  }

  const cuda::Properties& device;
  const std::string& sku;
};

TEST(ReleasedSkus, EachStillSelectsOnEveryKindOfGpuAndTheHost) {
  std::vector devices(kGpus.begin(), kGpus.end());
  devices.emplace_back();
  for (const cuda::Properties& device : devices) {
    const auto skus = test::released_skus(device.architecture, device.max_cluster_blocks);
    EXPECT_GT(skus.size(), 100U);
    for (const std::string& sku : skus) {
      EXPECT_EQ(std::visit(Select{device, sku}, test::problem_for(sku)), sku)
          << device.architecture;
    }
  }
}

}  // namespace
}  // namespace lossrt::plans
