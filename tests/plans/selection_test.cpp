// Selection is a pure function, so it is checked here for GPUs that nobody has at hand.
#include <gtest/gtest.h>

#include "cuda/architectures.h"
#include "plans/core/select.h"
#include "plans/cross_entropy/likelihood.h"
#include "plans/ctc/implementations.h"
#include "plans/divergence/family.h"
#include "plans/linear_cross_entropy/implementations.h"
#include "plans/linear_divergence/implementations.h"
#include "plans/margin/teams.h"
#include "plans/pointwise/flat.h"
#include "plans/rescale/family.h"
#include "skus/sample.h"

namespace lossrt::plans::cross_entropy {
namespace {

using Desc = CrossEntropy::Desc;
using Args = CrossEntropy::Args;

constexpr int kKiB = 1024;
constexpr cuda::Properties kH100{90, 132, 227 * kKiB, 228 * kKiB, 16};
constexpr cuda::Properties kA100{80, 108, 163 * kKiB, 164 * kKiB, 1};
constexpr std::array kGpus{
    kH100,
    kA100,
    cuda::Properties{86, 82, 99 * kKiB, 100 * kKiB, 1},
    cuda::Properties{90, 16, 227 * kKiB, 228 * kKiB, 4},  // a partition
    cuda::Properties{100, 148, 227 * kKiB, 228 * kKiB, 16},
    cuda::Properties{120, 170, 99 * kKiB, 100 * kKiB, 8},
};

constexpr lossrt_preference kAnything{
    sizeof(lossrt_preference), UINT64_MAX, nullptr, 0, 0, nullptr};

Desc fused(int64_t rows, int64_t classes, int32_t dtype = LOSSRT_DTYPE_BF16) {
  Desc desc = CrossEntropy::default_desc();
  desc.rows = rows;
  desc.classes = classes;
  desc.dtype = dtype;
  desc.pass = LOSSRT_PASS_FUSED;
  return desc;
}

Candidate<Implemented> choose(const Desc& desc, const cuda::Properties& gpu,
                              const lossrt_preference& preference = kAnything) {
  return best_candidate<Implemented>(desc, gpu, preference);
}

std::string walk_of(const Candidate<Implemented>& candidate) { return candidate.sku.walk; }

template <class Check>
void for_each_problem(Check check) {
  for (const cuda::Properties& gpu : kGpus) {
    for (const int64_t classes :
         {1, 19, 49, 127, 257, 1000, 3072, 4097, 50257, 256000, INT32_MAX}) {
      for (const int64_t rows : {0, 1, 100, 8192, 1 << 22}) {
        for (const int32_t dtype : {LOSSRT_DTYPE_BF16, LOSSRT_DTYPE_F64}) {
          for (const int32_t kind : {LOSSRT_TARGET_INDEX_I64, LOSSRT_TARGET_SOFT}) {
            for (const int32_t layout :
                 {LOSSRT_LAYOUT_CLASSES_LAST, LOSSRT_LAYOUT_CLASSES_MIDDLE}) {
              Desc desc = fused(rows, classes, dtype);
              desc.target_kind = kind;
              desc.layout = layout;
              SCOPED_TRACE(text("sm_{} {} x {} dtype {} kind {} layout {}", gpu.architecture, rows,
                                classes, dtype, kind, layout));
              check(desc, gpu);
            }
          }
        }
      }
    }
  }
}

class LimitChecker final : public Queue {
 public:
  explicit LimitChecker(const cuda::Properties& properties) : gpu(properties) {}

  bool multiply(const cuda::CublasLt&, const kernels::Product&, std::span<std::byte>) override {
    return true;
  }

 private:
  void submit(const LoadedKernel& /*kernel*/, const cuda::LaunchShape& shape,
              const void* /*params*/) override {
    EXPECT_GE(shape.blocks, 1U);
    EXPECT_LE(shape.blocks, uint32_t{INT32_MAX});
    EXPECT_EQ(shape.blocks % shape.cluster_blocks, 0U);
    EXPECT_LE(int64_t{shape.cluster_blocks}, gpu.max_cluster_blocks);
    EXPECT_LE(int64_t{shape.shared_bytes}, gpu.shared_bytes_per_block);
  }

  cuda::Properties gpu;
};

// Every step of every candidate, with each of the arguments.
template <class F>
void expect_launches_to_fit(const typename F::Desc& desc, const cuda::Properties& gpu,
                            std::initializer_list<typename F::Args> runs) {
  LimitChecker checker(gpu);
  for (const Candidate<F>& candidate : candidates<F>(desc, gpu, kAnything)) {
    for (typename F::Args args : runs) {
      for (int64_t step = 0; step <= candidate.needs.exchanges; ++step) {
        if constexpr (requires { args.step; }) args.step = step;
        Operands operands(&args);
        F::list_operands(desc, args, candidate.needs, operands);
        std::get<0>(candidate.implementation).run(F::bind(desc, args, operands), nullptr, checker);
      }
    }
  }
}

TEST(Selection, EveryCandidateFitsItsGpuAtAnyStride) {
  for_each_problem([](const Desc& desc, const cuda::Properties& gpu) {
    const bool last = desc.layout == LOSSRT_LAYOUT_CLASSES_LAST;
    Args padded = CrossEntropy::default_args();
    (last ? padded.logits_row_stride : padded.logits_class_stride) =
        (last ? desc.classes : desc.rows) + 1001;
    expect_launches_to_fit<Implemented>(desc, gpu, {CrossEntropy::default_args(), padded});
  });
}

TEST(Selection, LoneThreadsFitASmallGpuWithTheirLongestRowsOnAMiddleAxis) {
  for (const cuda::Properties& gpu : kGpus) {
    Desc desc = fused(1 << 22, 128);
    desc.pass = LOSSRT_PASS_FORWARD;
    desc.layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
    desc.target_kind = LOSSRT_TARGET_SOFT;
    for (const int64_t classes : {80, 100, 120, 128}) {
      desc.classes = classes;
      expect_launches_to_fit<Implemented>(desc, gpu, {CrossEntropy::default_args()});
    }
  }
}

TEST(Selection, EveryShardCandidateFitsItsGpuInBothStepsAlsoWhenEmpty) {
  for_each_problem([](Desc desc, const cuda::Properties& gpu) {
    if (desc.layout != LOSSRT_LAYOUT_CLASSES_LAST) return;
    desc.shards = 2;
    desc.total_classes = INT32_MAX;
    Args empty = CrossEntropy::default_args();
    empty.classes = 0;
    expect_launches_to_fit<Implemented>(desc, gpu, {CrossEntropy::default_args(), empty});
  });
}

TEST(Selection, EveryDivergenceCandidateFitsItsGpu) {
  using Divergences = divergence::Implemented;
  for_each_problem([](const Desc& like, const cuda::Properties& gpu) {
    if (like.layout != LOSSRT_LAYOUT_CLASSES_LAST) return;
    Divergences::Desc desc = Divergences::default_desc();
    desc.rows = like.rows;
    desc.classes = like.classes;
    desc.dtype = like.dtype;
    desc.pass = is_soft(like) ? LOSSRT_PASS_FUSED : LOSSRT_PASS_FORWARD;
    desc.has_row_mask = 1;
    for (const int32_t loss : {LOSSRT_LOSS_REVERSE_KL, LOSSRT_LOSS_JENSEN_SHANNON}) {
      desc.loss = loss;
      expect_launches_to_fit<Divergences>(desc, gpu, {Divergences::default_args()});
    }
  });
}

TEST(Selection, ACapTakesAwayTheCompactedTargetsAndNotTheSku) {
  const Desc desc = fused(1 << 24, 10);
  lossrt_preference preference = kAnything;
  preference.max_workspace_bytes = 1 << 20;
  EXPECT_GT(choose(desc, kH100).needs.workspace_bytes, uint64_t{1} << 24);
  EXPECT_EQ(choose(desc, kH100, preference).sku.name(), choose(desc, kH100).sku.name());
}

TEST(Selection, TheWorkspaceIsAtMost32BytesARowPlusOneMegabyte) {
  for_each_problem([](const Desc& desc, const cuda::Properties& gpu) {
    EXPECT_LE(choose(desc, gpu).needs.workspace_bytes, (32 * desc.rows) + 1'000'000U);
  });
}

TEST(Selection, ACapOfZeroSucceedsWhereNothingIsSummedOverRows) {
  for_each_problem([](Desc desc, const cuda::Properties& gpu) {
    lossrt_preference preference = kAnything;
    preference.max_workspace_bytes = 0;
    desc.reduction = LOSSRT_REDUCTION_NONE;
    EXPECT_EQ(choose(desc, gpu, preference).needs.workspace_bytes, 0U);
    desc.pass = LOSSRT_PASS_BACKWARD;
    desc.reduction = LOSSRT_REDUCTION_SUM;
    EXPECT_EQ(choose(desc, gpu, preference).needs.workspace_bytes, 0U);
    desc.reduction = LOSSRT_REDUCTION_MEAN;
    desc.has_normalizer = 1;
    EXPECT_EQ(choose(desc, gpu, preference).needs.workspace_bytes, 0U);
  });
}

TEST(Selection, TheBatchInvariantWalkDependsOnNeitherRowsNorPassNorOutputs) {
  for_each_problem([](const Desc& desc, const cuda::Properties& gpu) {
    lossrt_preference preference = kAnything;
    preference.batch_invariant = 1;
    Desc other = desc;
    other.rows = 3;
    other.pass = LOSSRT_PASS_FORWARD;
    other.has_entropy = 1;
    const auto selection = choose(desc, gpu, preference);
    EXPECT_EQ(std::get<0>(selection.implementation).guarantee().batch_invariant, 1);
    EXPECT_EQ(walk_of(selection), walk_of(choose(other, gpu, preference)));
  });
}

TEST(Selection, EachRegimeGetsItsWalk) {
  EXPECT_EQ(walk_of(choose(fused(1 << 20, 10), kH100)), "narrow_g1");
  EXPECT_EQ(walk_of(choose(fused(1 << 20, 256), kH100)), "narrow_g4");
  EXPECT_EQ(walk_of(choose(fused(1 << 16, 4096), kH100)), "wide_t32_c1");
  EXPECT_EQ(walk_of(choose(fused(8192, 128256), kH100)), "wide_t256_c4");
  EXPECT_EQ(walk_of(choose(fused(8, 128256), kH100)), "wide_t256_c16");
  EXPECT_EQ(walk_of(choose(fused(1, 1 << 26), kH100)), "split_t256_s128");
  EXPECT_EQ(walk_of(choose(fused(8192, 128256), kA100)), "wide_t256_c1_async");
  EXPECT_EQ(walk_of(choose(fused(8, 128256), kA100)), "split_t256_s16_async");
}

TEST(Selection, EachRegimeOfClassesInTheMiddleGetsItsWalk) {
  const auto walk = [](int64_t batches, int64_t classes, int64_t rows, const cuda::Properties& gpu,
                       lossrt_pass pass = LOSSRT_PASS_FUSED) {
    Desc desc = fused(rows, classes);
    desc.pass = pass;
    desc.batches = batches;
    desc.layout = LOSSRT_LAYOUT_CLASSES_MIDDLE;
    return walk_of(choose(desc, gpu));
  };
  EXPECT_EQ(walk(16, 21, 513 * 513, kH100), "narrow_g1");
  EXPECT_EQ(walk(4, 150, 1 << 18, kH100), "strided_g1");
  EXPECT_EQ(walk(2, 847, 1 << 16, kH100), "strided_g2_c2");
  EXPECT_EQ(walk(2, 847, 257 * 257, kH100), "strided_g1_c4");
  EXPECT_EQ(walk(2, 1000, 257 * 257, kH100), "strided_g2_c3");
  EXPECT_EQ(walk(32, 4096, 1024, kH100), "strided_g4_c6");
  EXPECT_EQ(walk(32, 4096, 1023, kH100), "strided_g1_split");
  EXPECT_EQ(walk(16, 32000, 256, kH100), "strided_g1_split");
  EXPECT_EQ(walk(1 << 16, 500, 3, kH100), "strided_g32");
  EXPECT_EQ(walk(16, 32000, 256, kA100), "strided_g1_split");
  EXPECT_EQ(walk(1, 847, 224 * 224, kH100, LOSSRT_PASS_FORWARD), "strided_g1");
  EXPECT_EQ(walk(1, 1500, 181 * 181, kH100, LOSSRT_PASS_FORWARD), "strided_g2");
  EXPECT_EQ(walk(256, 1000, 7 * 7, kH100, LOSSRT_PASS_FORWARD), "strided_g2_c2");
  EXPECT_EQ(walk(1, 1500, 64 * 64, kH100, LOSSRT_PASS_FORWARD), "strided_g2_c4");
  EXPECT_EQ(walk(1, 1500, 64 * 64, kA100, LOSSRT_PASS_FORWARD), "strided_g8");
  EXPECT_EQ(walk(256, 1000, 8, kH100, LOSSRT_PASS_FORWARD), "strided_g8");
}

template <class... Families>
std::string select_among(const cuda::Properties& device, const std::string& sku) {
  const lossrt_preference pinned{sizeof pinned, UINT64_MAX, sku.c_str(), 0, 0, nullptr};
  const tools::Record problem = test::Sample(sku).calls.descriptor;
  std::string chosen;
  const auto select = [&]<class F>(F*) {
    if (!problem.holds<typename F::Desc>()) return;
    chosen = best_candidate<F>(problem.as<typename F::Desc>(), device, pinned).sku.name();
  };
  (select(static_cast<Families*>(nullptr)), ...);
  return chosen;
}

constexpr auto select_pinned =
    select_among<cross_entropy::Implemented, linear_cross_entropy::Implemented,
                 pointwise::Implemented, divergence::Implemented, linear_divergence::Implemented,
                 margin::Implemented, ctc::Implemented, rescale::Implemented>;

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

// Users store SKU names.
TEST(ReleasedSkus, EachStillSelectsOnEveryKindOfGpuAndTheHost) {
  std::vector devices(kGpus.begin(), kGpus.end());
  devices.emplace_back();
  for (const cuda::Properties& device : devices) {
    const auto skus = test::released_skus(device.architecture, device.max_cluster_blocks);
    EXPECT_GT(skus.size(), 100U);
    for (const std::string& sku : skus) {
      // These have successors.
      const bool is_succeeded = device.architecture == 0 || sku.find(".strided_") != sku.npos ||
                                sku.find(".flat_") != sku.npos ||
                                sku.find(".narrow_g1.") != sku.npos ||
                                sku.find(".narrow_g1_") != sku.npos;
      const char version = is_succeeded ? '2' : '1';
      EXPECT_EQ(select_pinned(device, sku), sku.substr(0, sku.size() - 1) + version)
          << device.architecture;
    }
  }
}

TEST(MachineCode, ATegraGetsPtxWhereADesktopGpuGetsAnEarlierCubin) {
  constexpr std::array kBuilt{80, 90, 100, 120};
  EXPECT_EQ(cuda::cubin_for(86, kBuilt), 80);
  EXPECT_EQ(cuda::cubin_for(103, kBuilt), 100);
  EXPECT_EQ(cuda::cubin_for(87, kBuilt), 0);
  EXPECT_EQ(cuda::cubin_for(87, std::array{80, 87}), 87);
  EXPECT_EQ(cuda::oldest_for_ptx(kBuilt), 80);
  EXPECT_EQ(cuda::oldest_for_ptx(std::array{120}), 90);
}

TEST(FastDivisor, IsExactBelowTwoToThe31) {
  for (const uint32_t divisor : {1U, 2U, 3U, 7U, 641U, 65537U, (1U << 30) + 1, 0x7FFFFFFFU}) {
    const auto fast = kernels::FastDivisor::of(divisor);
    const uint32_t last_multiple = 0x7FFFFFFFU / divisor * divisor;
    for (const uint32_t n :
         {0U, divisor - 1, divisor, last_multiple - 1, last_multiple, 0x7FFFFFFFU}) {
      EXPECT_EQ(fast.quotient(n), n / divisor) << n << " / " << divisor;
      EXPECT_EQ(fast.remainder(n), n % divisor) << n << " % " << divisor;
    }
  }
}

}  // namespace
}  // namespace lossrt::plans::cross_entropy
