// Selection is a pure function, so it is checked here for GPUs that nobody has at hand.
#include "plans/cross_entropy/selection.h"

#include <gtest/gtest.h>

#include <optional>

#include "gpus.h"
#include "plans/choose.h"
#include "plans/divergence/selection.h"

namespace lossrt::plans::cross_entropy {
namespace {

constexpr lossrt_preference kAnything{sizeof(lossrt_preference), UINT64_MAX, nullptr, 0, 0};

Desc fused(int64_t rows, int64_t classes, int32_t dtype = LOSSRT_DTYPE_BF16) {
  Desc desc = default_desc();
  desc.rows = rows;
  desc.classes = classes;
  desc.dtype = dtype;
  desc.pass = LOSSRT_PASS_FUSED;
  return desc;
}

Selection choose(const Desc& desc, const cuda::Properties& gpu,
                 const lossrt_preference& preference = kAnything) {
  std::optional<Selection> chosen;
  for_each_candidate<Selection>(desc, gpu, preference, false, [&](const Selection& selection) {
    chosen = selection;
    return false;
  });
  if (!chosen) throw std::logic_error("nothing was offered");
  return *chosen;
}

std::string walk_of(const Selection& selection) {
  const std::string sku = selection.sku();
  const size_t end = sku.rfind('.');
  const size_t begin = sku.rfind('.', end - 1) + 1;
  return sku.substr(begin, end - begin);
}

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

struct LimitChecker final : Launcher {
  explicit LimitChecker(const cuda::Properties& properties) : gpu(properties) {}

  void launch(Role /*role*/, const cuda::LaunchShape& shape, const void* /*params*/) override {
    EXPECT_GE(shape.blocks, 1U);
    EXPECT_LE(shape.blocks, uint32_t{INT32_MAX});
    EXPECT_EQ(shape.blocks % shape.cluster_blocks, 0U);
    EXPECT_LE(int64_t{shape.cluster_blocks}, gpu.max_cluster_blocks);
    EXPECT_LE(int64_t{shape.shared_bytes}, gpu.shared_bytes_per_block);
  }

  cuda::Properties gpu;
};

TEST(Selection, EveryCandidateFitsItsGpuAtAnyStride) {
  for_each_problem([](const Desc& desc, const cuda::Properties& gpu) {
    LimitChecker checker(gpu);
    for_each_candidate<Selection>(desc, gpu, kAnything, false, [&](const Selection& selection) {
      const bool last = desc.layout == LOSSRT_LAYOUT_CLASSES_LAST;
      for (const int64_t padding : {0, 1001}) {
        Args args = default_args();
        (last ? args.logits_row_stride : args.logits_class_stride) =
            (last ? desc.classes : desc.rows) + padding;
        selection.launch(selection.bind(args, nullptr), nullptr, checker);
      }
      return true;
    });
  });
}

TEST(Selection, EveryShardCandidateFitsItsGpuInBothStepsAlsoWhenEmpty) {
  for_each_problem([](Desc desc, const cuda::Properties& gpu) {
    if (desc.layout != LOSSRT_LAYOUT_CLASSES_LAST) return;
    desc.shards = 2;
    desc.total_classes = INT32_MAX;
    LimitChecker checker(gpu);
    for_each_candidate<Selection>(desc, gpu, kAnything, false, [&](const Selection& selection) {
      for (const int64_t classes : {int64_t{0}, desc.classes}) {
        Args args = default_args();
        args.classes = classes;
        for (args.step = 0; args.step <= selection.exchanges(); ++args.step) {
          selection.launch(selection.bind(args, nullptr), nullptr, checker);
        }
      }
      return true;
    });
  });
}

TEST(Selection, EveryDivergenceCandidateFitsItsGpu) {
  using Divergence = divergence::Selection;
  for_each_problem([](const Desc& like, const cuda::Properties& gpu) {
    if (like.layout != LOSSRT_LAYOUT_CLASSES_LAST) return;
    Divergence::Desc desc = Divergence::default_desc();
    desc.rows = like.rows;
    desc.classes = like.classes;
    desc.dtype = like.dtype;
    desc.pass = is_soft(like) ? LOSSRT_PASS_FUSED : LOSSRT_PASS_FORWARD;
    desc.has_row_mask = 1;
    LimitChecker checker(gpu);
    for (const int32_t loss : {LOSSRT_LOSS_REVERSE_KL, LOSSRT_LOSS_JENSEN_SHANNON}) {
      desc.loss = loss;
      for_each_candidate<Divergence>(desc, gpu, kAnything, false, [&](const Divergence& selection) {
        selection.launch(selection.bind(Divergence::planned_args(), nullptr), nullptr, checker);
        return true;
      });
    }
  });
}

TEST(Selection, ACapTakesAwayTheCompactedTargetsAndNotTheSku) {
  const Desc desc = fused(1 << 24, 10);
  lossrt_preference preference = kAnything;
  preference.max_workspace_bytes = 1 << 20;
  EXPECT_GT(choose(desc, kH100).workspace_bytes(), uint64_t{1} << 24);
  EXPECT_EQ(choose(desc, kH100, preference).sku(), choose(desc, kH100).sku());
}

TEST(Selection, TheWorkspaceIsAtMost32BytesARowPlusOneMegabyte) {
  for_each_problem([](const Desc& desc, const cuda::Properties& gpu) {
    EXPECT_LE(choose(desc, gpu).workspace_bytes(), (32 * desc.rows) + 1'000'000U);
  });
}

TEST(Selection, ACapOfZeroSucceedsWhereNothingIsSummedOverRows) {
  for_each_problem([](Desc desc, const cuda::Properties& gpu) {
    lossrt_preference preference = kAnything;
    preference.max_workspace_bytes = 0;
    desc.reduction = LOSSRT_REDUCTION_NONE;
    EXPECT_EQ(choose(desc, gpu, preference).workspace_bytes(), 0U);
    desc.pass = LOSSRT_PASS_BACKWARD;
    desc.reduction = LOSSRT_REDUCTION_MEAN;
    desc.has_normalizer = 1;
    EXPECT_EQ(choose(desc, gpu, preference).workspace_bytes(), 0U);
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
    const Selection selection = choose(desc, gpu, preference);
    EXPECT_EQ(selection.guarantee().batch_invariant, 1);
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
