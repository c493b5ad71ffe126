// Users store SKU names, so every released one selects on every kind of device that it did.
#include <gtest/gtest.h>

#include "gpus.h"
#include "plans/core/select.h"
#include "plans/cross_entropy/family.h"
#include "plans/divergence/family.h"
#include "plans/linear_cross_entropy/implementations.h"
#include "plans/pointwise/flat.h"
#include "plans/rescale/family.h"
#include "skus/names.h"

namespace lossrt::plans {
namespace {

template <class... Families>
std::string select_among(const cuda::Properties& device, const std::string& sku) {
  const lossrt_preference pinned{sizeof pinned, UINT64_MAX, sku.c_str(), 0, 0};
  const test::AnyDesc problem = test::problem_for(sku);
  std::string chosen;
  const auto select = [&]<class F>(F*) {
    if (const auto* desc = std::get_if<typename F::Desc>(&problem)) {
      chosen = best_candidate<F>(*desc, device, pinned).sku.name();
    }
  };
  (select(static_cast<Families*>(nullptr)), ...);
  return chosen;
}

constexpr auto select_pinned =
    select_among<cross_entropy::Implemented, linear_cross_entropy::Implemented,
                 pointwise::Implemented, divergence::Implemented, rescale::Implemented>;

TEST(ReleasedSkus, ASkuAnswersToItsEarlierVersionsOnly) {
  const Sku second = *Sku::parse("mse.fused.f32.plain.flat_t256.v2");
  EXPECT_TRUE(second.answers_to(*Sku::parse("mse.fused.f32.plain.flat_t256.v1")));
  EXPECT_FALSE(second.answers_to(*Sku::parse("mse.fused.f32.plain.flat_t256.v3")));
  for (const char* name :
       {"", "mse.fused.f32.plain.flat_t256", "mse.fused.f33.plain.flat_t256.v1",
        "mse.fused.f32.plain.flat_t256.v01", "mse.fused.f32.plain.flat_t256.v1."}) {
    EXPECT_FALSE(Sku::parse(name)) << name;
  }
}

TEST(ReleasedSkus, EachStillSelectsOnEveryKindOfGpuAndTheHost) {
  std::vector devices(kGpus.begin(), kGpus.end());
  devices.emplace_back();
  for (const cuda::Properties& device : devices) {
    const auto skus = test::released_skus(device.architecture, device.max_cluster_blocks);
    EXPECT_GT(skus.size(), 100U);
    for (const std::string& sku : skus) {
      EXPECT_EQ(select_pinned(device, sku), sku) << device.architecture;
    }
  }
}

}  // namespace
}  // namespace lossrt::plans
