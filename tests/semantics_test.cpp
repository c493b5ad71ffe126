// Cross entropy's edge cases, with expected values worked out in each test, on every walk.
#include <algorithm>
#include <cmath>

#include "expectations.h"

namespace lossrt::test {
namespace {

struct Rows : HandMadeRows<CrossEntropyCase> {
  using HandMadeRows::HandMadeRows;

  double classes() const { return static_cast<double>(shape.columns); }
  int64_t last() const { return shape.columns - 1; }

  void add(double first, double rest, double final, int64_t target = 0) {
    append("logits", {first, rest, final});
    if (has_index_targets()) (*this)["targets"].push_back(static_cast<double>(target));
    ++shape.rows;
  }
  void add_soft_targets(double first, double rest, double final) {
    if (has_index_targets()) (*this)["targets"].clear();
    desc().target_kind = LOSSRT_TARGET_SOFT;
    append("targets", {first, rest, final});
  }
  Outputs forward() { return check(LOSSRT_PASS_FORWARD); }
};

class Semantics : public OnDevice {
 protected:
  void on_every_walk(const std::function<void(Rows)>& body) {
    on_walks<Rows>(runner(),
                   {{"narrow_g1", 5},
                    {"narrow_g8", 301},
                    {"wide_t32_c1", 20'011},
                    {"wide_t256_c2", 20'011},
                    {"split_t256_s16", 20'011},
                    {"narrow_g1", 19, LOSSRT_LAYOUT_CLASSES_MIDDLE},
                    {"strided_g1", 301, LOSSRT_LAYOUT_CLASSES_MIDDLE},
                    {"strided_g1_c2", 301, LOSSRT_LAYOUT_CLASSES_MIDDLE},
                    {"strided_g1_split", 601, LOSSRT_LAYOUT_CLASSES_MIDDLE}},
                   body);
  }
};
LOSSRT_TEST_ON(Semantics, "host", "cuda");

TEST_P(Semantics, AnIgnoredOrMaskedRowGivesZerosWhateverItHolds) {
  on_every_walk([](Rows rows) {
    rows.desc().reduction = LOSSRT_REDUCTION_MEAN;
    rows.desc().label_smoothing = 0.25;
    rows.desc().z_loss = 0.5;
    rows.desc().has_entropy = rows.desc().has_argmax = 1;
    rows.add(kNan, kInf, 3, -100);
    rows.add(kInf, kNan, -kInf);
    rows.add(0, 0, 0);
    rows["row_weights"] = {1, 0, 3};
    rows["upstream_lse"] = rows["upstream_entropy"] = {1, 1, 0};
    const Outputs out = rows.run();
    for (const int row : {0, 1}) {
      EXPECT_TRUE(all_zero(rows.gradient_of(out, row)));
      EXPECT_TRUE(all_zero(std::vector{out.at("row_losses")[row], out.at("lse")[row],
                                       out.at("entropy")[row], out.at("z_terms")[row]}));
      EXPECT_EQ(out.at("argmax")[row], -1);
    }
    // The masked row stays in the divisor, and no row weight enters it.
    const double lse = std::log(rows.classes());
    EXPECT_EQ(out.at("divisor")[0], 2);
    EXPECT_TRUE(near(out.at("loss")[0], 3 * (lse + 0.5 * lse * lse) / 2));
  });
}

TEST_P(Semantics, AMeanWithNoDivisorIsNanOrZeroAndHasNoGradient) {
  on_every_walk([](Rows rows) {
    rows.desc().reduction = LOSSRT_REDUCTION_MEAN;
    Rows ignored = rows;
    ignored.add(1, 2, 3, -100);
    Rows normalized = rows;
    normalized.add(1, 2, 3);
    Rows weightless = normalized;
    normalized.args().normalizer_value = 0;
    weightless["class_weights"].assign(rows.shape.columns, 0);
    for (Rows* each : {&rows, &ignored, &normalized, &weightless}) {
      const Outputs out = each->run();
      EXPECT_TRUE(all_nan(out.at("loss")) && all_zero(out.at("gradient")) &&
                  all_zero(out.at("divisor")));
      each->desc().empty_mean = LOSSRT_EMPTY_MEAN_ZERO;
      EXPECT_EQ(each->forward().at("loss"), std::vector{0.0});
    }
    rows.desc().reduction = LOSSRT_REDUCTION_SUM;
    EXPECT_EQ(rows.run().at("loss"), std::vector{0.0});
  });
}

TEST_P(Semantics, ATargetOutOfRangeIsReportedIgnoredOrScoredAsTheTopClass) {
  on_every_walk([](Rows rows) {
    rows.desc().reduction = LOSSRT_REDUCTION_MEAN;
    // The last two would be class 0 and ignore_index if they were cut to 32 bits.
    for (const int64_t target : {int64_t{0}, rows.last() + 1, 1L << 32, (1L << 32) - 100}) {
      rows.add(0, -kInf, 1, target);
    }
    const double good = std::log1p(std::exp(1));
    Outputs out = rows.run();
    EXPECT_TRUE(all_nan(out.at("loss")) && all_nan(std::span(out.at("row_losses")).subspan(1)));
    EXPECT_TRUE(all_zero(std::span(out.at("gradient")).subspan(rows.shape.columns)));
    EXPECT_EQ(out.at("invalid_count")[0], 3);

    rows.desc().invalid_target = LOSSRT_INVALID_TARGET_IGNORE;
    out = rows.run();
    EXPECT_TRUE(near(out.at("loss")[0], good));
    EXPECT_EQ(out.at("invalid_count")[0], 3);

    rows.desc().invalid_target = LOSSRT_INVALID_TARGET_TOP;
    out = rows.forward();
    EXPECT_TRUE(near(out.at("loss")[0], (good + 3 * (good - 1)) / 4));
    EXPECT_EQ(out.at("invalid_count")[0], 3);
  });
}

TEST_P(Semantics, AByteTargetIsNeverMistakenForANegativeIgnoreIndex) {
  on_every_walk([](Rows rows) {
    rows.desc().target_kind = LOSSRT_TARGET_INDEX_U8;
    rows.desc().ignore_index = -254;  // 2, as a byte
    rows.add(0, 0, 0, 2);
    EXPECT_TRUE(near(rows.run().at("loss")[0], std::log(rows.classes())));
  });
}

TEST_P(Semantics, AMaskedClassHasNoProbabilityEvenInALongPrefix) {
  on_every_walk([](Rows rows) {
    rows.desc().has_entropy = rows.desc().has_argmax = 1;
    rows.add(-kInf, -kInf, -7, rows.last());
    rows.add(-kInf, -kInf, -7, 0);
    Outputs out = rows.run();
    EXPECT_EQ(out.at("loss"), (std::vector{0.0, kInf}));
    EXPECT_TRUE(all_zero(out.at("entropy")) && all_zero(rows.gradient_of(out, 0)));
    EXPECT_TRUE(near(rows.gradient_of(out, 1).front(), -1));
    EXPECT_TRUE(near(rows.gradient_of(out, 1).back(), 1));

    rows.desc().has_entropy = rows.desc().has_argmax = 0;
    EXPECT_EQ(rows.run().at("loss"), (std::vector{0.0, kInf}));
    rows.desc().label_smoothing = 0.01;
    EXPECT_EQ(rows.run().at("loss"), (std::vector{kInf, kInf}));
  });
}

TEST_P(Semantics, SoftTargetsAreTakenAsGivenAndZeroOnAMaskCostsNothing) {
  on_every_walk([](Rows rows) {
    rows.add(4, -kInf, 4);
    rows.add_soft_targets(2, 0, 0.5);
    rows.add(0x1p26, -kInf, 0x1p26);
    rows.add_soft_targets(0.5, 0, 0.5);
    const Outputs out = rows.run();
    EXPECT_TRUE(near(out.at("loss")[0], 2.5 * std::log(2)));
    EXPECT_TRUE(near(out.at("gradient")[0], -0.75));
    EXPECT_TRUE(near(out.at("loss")[1], std::log(2)));
    EXPECT_NEAR(rows.gradient_of(out, 1).back(), 0, 2e-6);
  });
}

TEST_P(Semantics, AnUndefinedRowIsNanAndItsNeighbourIsNot) {
  on_every_walk([](Rows rows) {
    rows.add(1, 1, kNan);
    rows.add(1, 1, kInf);
    rows.add(-kInf, -kInf, -kInf);
    rows.add(kNan, -kInf, -kInf, 1);
    rows.add(1, 1, 1);
    const Outputs out = rows.run();
    for (int row = 0; row < 4; ++row) {
      EXPECT_TRUE(std::isnan(out.at("loss")[row]) && all_nan(rows.gradient_of(out, row))) << row;
    }
    EXPECT_TRUE(near(out.at("loss")[4], std::log(rows.classes())));
  });
}

TEST_P(Semantics, ACommonOffsetCostsNoAccuracyUnderAnyOption) {
  on_every_walk([](Rows rows) {
    rows.add(0x1p33, 0x1p33, 0x1p33);
    rows.add(-0x1p22, -0x1p22, -0x1p22 + 1);
    EXPECT_TRUE(near(rows.run().at("loss")[0], std::log(rows.classes())));
    rows.desc().logit_scale = 0.3;
    EXPECT_TRUE(near(rows.run().at("loss")[1], std::log(rows.classes() + std::expm1(0.3))));
    rows.desc().label_smoothing = 0.4;
    EXPECT_TRUE(near(rows.run().at("loss")[0], std::log(rows.classes())));
    rows.desc().has_entropy = 1;
    EXPECT_TRUE(near(rows.run().at("entropy")[0], std::log(rows.classes())));
  });
}

TEST_P(Semantics, AConfidentRowKeepsItsRelativeAccuracy) {
  on_every_walk([](Rows rows) {
    rows.add(0, 0, 45, rows.last());
    const double tiny = (rows.classes() - 1) * std::exp(-45);
    const Outputs out = rows.run();
    EXPECT_TRUE(near(out.at("loss")[0], tiny));
    EXPECT_TRUE(near(out.at("gradient").back(), -tiny, 5e-5));
    rows.add_soft_targets(0, 0, 1);
    EXPECT_TRUE(near(rows.run().at("loss")[0], tiny));
  });
}

TEST_P(Semantics, SmoothingReachesClassesWhoseProbabilityUnderflows) {
  on_every_walk([](Rows rows) {
    rows.desc().label_smoothing = 0.5;
    rows.add(0, -900, -900);
    EXPECT_TRUE(near(rows.run().at("loss")[0], 450 * (1 - 1 / rows.classes())));
    rows["class_weights"].assign(rows.shape.columns, 3);
    EXPECT_TRUE(near(rows.run().at("loss")[0], 1350 * (1 - 1 / rows.classes())));
  });
}

TEST_P(Semantics, SmoothingOverMasksOfTheLowestFiniteValueStaysFinite) {
  on_every_walk([](Rows rows) {
    rows.desc().label_smoothing = 0.125;
    rows.add(0, -0x1p127, -0x1p127);
    EXPECT_TRUE(near(rows.run().at("loss")[0], 0x1p124 * (1 - 1 / rows.classes())));
  });
}

TEST_P(Semantics, ACapBoundsInfinitiesAndKeepsItsSlopeWhenSaturated) {
  on_every_walk([](Rows rows) {
    rows.desc().softcap = 2;
    rows.add(kInf, -kInf, -kInf);
    rows.add(24, 24, 24);
    const Outputs out = rows.run();
    EXPECT_TRUE(
        near(out.at("lse")[0], std::log(std::exp(2) + (rows.classes() - 1) * std::exp(-2))));
    EXPECT_TRUE(all_zero(rows.gradient_of(out, 0)));
    const double slope = 1 / std::pow(std::cosh(12), 2);
    EXPECT_TRUE(near(rows.gradient_of(out, 1)[0], slope * (1 / rows.classes() - 1), 5e-5));
  });
}

TEST_P(Semantics, ArgmaxTakesTheLowestOfEqualLogitsAndSeesThroughACap) {
  on_every_walk([](Rows rows) {
    rows.desc().has_argmax = 1;
    rows.add(900, 0, 900);
    rows.add(-1, 0, 0);
    rows.add(900, 0, 901);
    EXPECT_EQ(rows.run().at("argmax"), (std::vector<double>{0, 1, rows.classes() - 1}));
    rows.desc().softcap = 5;
    EXPECT_EQ(rows.run().at("argmax"), (std::vector<double>{0, 1, rows.classes() - 1}));
  });
}

TEST_P(Semantics, NoWeightOrDivisorScalesTheUpstreamsOfLseAndEntropy) {
  on_every_walk([](Rows rows) {
    rows.desc().reduction = LOSSRT_REDUCTION_MEAN;
    rows.desc().has_entropy = 1;
    rows.add(1, -kInf, 0);
    rows["row_weights"] = {9};
    rows.args().normalizer_value = 40;
    rows["gradient_scale"] = {8};
    rows["upstream"] = {0};
    rows["upstream_lse"] = {2};
    rows["upstream_entropy"] = {3};
    const double p = 1 / (1 + std::exp(-1));
    EXPECT_TRUE(near(rows.run().at("gradient")[0], 2 * p - 3 * p * (1 - p), 5e-5));
  });
}

TEST_P(Semantics, TheLossScaleAppliesBeforeTheGradientIsRoundedToF16) {
  on_every_walk([](Rows rows) {
    rows.desc().dtype = LOSSRT_DTYPE_F16;
    rows.desc().reduction = LOSSRT_REDUCTION_MEAN;
    rows.add(0, -kInf, 0);
    rows.args().normalizer_value = 0x1p30;
    rows["gradient_scale"] = {0x1p20};
    EXPECT_EQ(rows.run().at("gradient")[0], -0x1p-11);
  });
}

TEST_P(Semantics, MicroBatchesWithOneNormalizerAddUpToTheWholeMean) {
  on_every_walk([](Rows rows) {
    rows.desc().reduction = LOSSRT_REDUCTION_MEAN;
    rows.add(2, 2, 2);
    rows.args().normalizer_value = 2;
    rows["loss"] = rows.run().at("loss");
    EXPECT_TRUE(near(rows.forward().at("loss")[0], std::log(rows.classes())));
  });
}

TEST_P(Semantics, AnF16MeanSurvivesASumAndACountBeyondTheRangeOfF16) {
  CrossEntropyCase test = ordinary_cross_entropy({1, 66'000, 3}, LOSSRT_DTYPE_F16);
  test.desc().loss_type = LOSSRT_VALUE_TYPE_INPUT;
  std::ranges::fill(test.input(), 1);
  std::ranges::fill(test["targets"], 2);
  EXPECT_EQ(runner().check(test).at("loss")[0], round_to(LOSSRT_DTYPE_F16, std::log(3)));
}

}  // namespace
}  // namespace lossrt::test
