// Each kind of bad input gets its status and a message that names the field, and changes nothing.
#include <cmath>

#include "refusals.h"

namespace lossrt::test {
namespace {

using Desc = lossrt_cross_entropy_desc;
using Args = lossrt_cross_entropy_args;

class BadInput : public OnDevice {
 protected:
  static CrossEntropyCase small() { return ordinary_cross_entropy({1, 6, 10}); }
};
LOSSRT_TEST_ON(BadInput, "host", "cuda");

TEST_P(BadInput, SelectRefusesABadCrossEntropy) {
  expect_select_refuses<Desc>(
      device(), descriptor_of(small()),
      {{kTooSmall, "size", [](Desc& d) { d.size = 0; }},
       {kTooSmall, "size", [](Desc& d) { d.size -= 8; }},
       {kEnum, "pass", [](Desc& d) { d.pass = 3; }},
       {kEnum, "dtype", [](Desc& d) { d.dtype = 0; }},
       {kEnum, "target_kind", [](Desc& d) { d.target_kind = 4; }},
       {kEnum, "layout", [](Desc& d) { d.layout = -1; }},
       {kEnum, "reduction", [](Desc& d) { d.reduction = 3; }},
       {kEnum, "loss_type", [](Desc& d) { d.loss_type = 2; }},
       {kEnum, "empty_mean", [](Desc& d) { d.empty_mean = 2; }},
       {kEnum, "invalid_target", [](Desc& d) { d.invalid_target = INT32_MAX; }},
       {kRange, "batches", [](Desc& d) { d.batches = -1; }},
       {kRange, "rows", [](Desc& d) { d.rows = INT64_MIN; }},
       {kRange, "classes", [](Desc& d) { d.classes = 0; }},
       {kRange, "classes", [](Desc& d) { d.classes = int64_t{1} << 31; }},
       {kRange, "logits_row_stride", [](Desc& d) { d.logits_row_stride = 9; }},
       {kRange, "gradient_row_stride", [](Desc& d) { d.gradient_row_stride = -10; }},
       {kRange, "logits_class_stride", [](Desc& d) { d.logits_class_stride = 2; }},
       {kRange, "label_smoothing", [](Desc& d) { d.label_smoothing = 1.001; }},
       {kRange, "label_smoothing", [](Desc& d) { d.label_smoothing = -0.1; }},
       {kRange, "label_smoothing", [](Desc& d) { d.label_smoothing = NAN; }},
       {kRange, "z_loss", [](Desc& d) { d.z_loss = -1; }},
       {kRange, "softcap", [](Desc& d) { d.softcap = -30; }},
       {kRange, "softcap", [](Desc& d) { d.softcap = INFINITY; }},
       {kRange, "logit_scale", [](Desc& d) { d.logit_scale = 0; }},
       {kRange, "logit_scale", [](Desc& d) { d.logit_scale = -2; }},
       {kRange, "has_argmax", [](Desc& d) { d.has_argmax = 2; }},
       {kOverflow, "rows", [](Desc& d) { d.rows = INT64_MAX; }},
       {kOverflow, "batches", [](Desc& d) { d.batches = d.rows = int64_t{1} << 32; }},
       {kOverflow, "logits", [](Desc& d) { d.logits_row_stride = int64_t{1} << 61; }},
       {kInconsistent, "invalid_target",
        [](Desc& d) { d.invalid_target = LOSSRT_INVALID_TARGET_TOP; }},
       {kInconsistent, "has_normalizer", [](Desc& d) {
          d.reduction = LOSSRT_REDUCTION_SUM;
          d.has_normalizer = 1;
        }}});
}

TEST_P(BadInput, RunRefusesBadCrossEntropyArguments) {
  using S = Staged<Args>;
  expect_run_refuses(
      device(), small(),
      {{kTooSmall, "size", [](S& s) { s.args.size = 8; }},
       {kNull, "logits", [](S& s) { s.args.logits = nullptr; }},
       {kNull, "targets", [](S& s) { s.args.targets = nullptr; }},
       {kNull, "loss", [](S& s) { s.args.loss = nullptr; }},
       {kNull, "gradient", [](S& s) { s.args.gradient = nullptr; }},
       {kMisaligned, "logits", [](S& s) { shift(s.args.logits, 2); }},
       {kMisaligned, "targets", [](S& s) { shift(s.args.targets, 4); }},
       {kMisaligned, "invalid_count", [](S& s) { shift(s.args.invalid_count, 4); }},
       {kInconsistent, "rows", [](S& s) { s.args.rows = 7; }},
       {kRange, "rows", [](S& s) { s.args.rows = -2; }},
       {kInconsistent, "classes", [](S& s) { s.args.classes = 11; }},
       {kRange, "classes", [](S& s) { s.args.classes = 0; }},
       {kRange, "logits_row_stride", [](S& s) { s.args.logits_row_stride = 9; }},
       {kRange, "accumulate_loss", [](S& s) { s.args.accumulate_loss = 2; }},
       {kOverflow, "gradient", [](S& s) { s.args.gradient_row_stride = INT64_MAX / 2; }},
       {kInconsistent, "class_weights", [](S& s) { s.args.class_weights = s.args.logits; }},
       {kInconsistent, "normalizer", [](S& s) { s.args.normalizer = s.args.logits; }},
       {kInconsistent, "entropy", [](S& s) { std::swap(s.args.entropy, s.args.lse); }},
       {kOverlap, "loss", [](S& s) { s.args.loss = writable(s.args.targets); }},
       {kOverlap, "lse", [](S& s) { s.args.lse = s.args.row_losses; }},
       {kOverlap, "upstream", [](S& s) { s.args.upstream = s.args.loss; }},
       {kOverlap, "gradient",
        [](S& s) {
          s.args.gradient = writable(s.args.logits);
          shift(s.args.gradient, 59 * sizeof(float));
        }},
       {kOverlap, "gradient", [](S& s) {
          s.args.gradient = writable(s.args.logits);
          s.args.gradient_row_stride = 11;
        }}});
}

TEST_P(BadInput, RunRefusesOperandsThatThePlanLacksOrNeeds) {
  using S = Staged<Args>;
  CrossEntropyCase test = small();
  test.desc().pass = LOSSRT_PASS_FORWARD;
  test["class_weights"].assign(10, 1);
  test.args().normalizer_value = 3;
  expect_run_refuses(
      device(), test,
      {{kInconsistent, "gradient", [](S& s) { s.args.gradient = writable(s.args.logits); }},
       {kInconsistent, "upstream", [](S& s) { s.args.upstream = s.args.logits; }},
       {kNull, "class_weights", [](S& s) { s.args.class_weights = nullptr; }},
       {kNull, "normalizer", [](S& s) { s.args.normalizer_value = NAN; }}});
}

TEST_P(BadInput, RunRefusesAMissingShortMisalignedOrSharedWorkspace) {
  using S = Staged<Args>;
  const CrossEntropyCase test = ordinary_cross_entropy({1, 3000, 10});
  if (!device().is_cuda()) {
    EXPECT_EQ(info_of(plan_for(device(), test)).workspace_bytes, 0U);
    return;
  }
  expect_run_refuses(
      device(), test,
      {{LOSSRT_STATUS_WORKSPACE_MISSING, "workspace", [](S& s) { s.workspace = nullptr; }},
       {LOSSRT_STATUS_WORKSPACE_TOO_SMALL, "workspace", [](S& s) { --s.workspace_bytes; }},
       {LOSSRT_STATUS_WORKSPACE_MISALIGNED, "workspace", [](S& s) { shift(s.workspace, 4); }},
       {kOverlap, "workspace", [](S& s) { s.workspace = writable(s.args.logits); }}});
}

TEST_P(BadInput, APlanOfAnotherLossIsRefused) {
  Prepared entropy(device(), small());
  Prepared pointwise(device(), ordinary_pointwise({1, 3, 10}));
  std::swap(entropy.plan, pointwise.plan);
  const auto launches = launches_so_far();
  constexpr lossrt_status kWrong = LOSSRT_STATUS_WRONG_PLAN;
  EXPECT_TRUE(refused(entropy.run(), kWrong, "plan"));
  EXPECT_TRUE(refused(pointwise.run(), kWrong, "plan"));
  Desc desc = entropy.test.desc();
  EXPECT_TRUE(refused(lossrt_cross_entropy_get_desc(entropy.plan.get(), &desc), kWrong, "plan"));
  const auto rescale = initialised(lossrt_rescale_args_init);
  EXPECT_TRUE(refused(lossrt_rescale_run(entropy.plan.get(), &rescale, nullptr), kWrong, "plan"));
  EXPECT_EQ(launches_so_far(), launches);
}

TEST_P(BadInput, NullHandlesAndStructsAreRefused) {
  lossrt_context context = device().context();
  const Desc desc = descriptor_of(small());
  const Args args = arguments_of(small());
  const Plan plan = select_plan(context, desc);
  lossrt_plan out = nullptr;
  size_t count = 0;
  EXPECT_TRUE(
      refused(lossrt_cross_entropy_select(nullptr, &desc, nullptr, &out), kNull, "context"));
  EXPECT_TRUE(refused(lossrt_cross_entropy_select(context, nullptr, nullptr, &out), kNull, "desc"));
  EXPECT_TRUE(
      refused(lossrt_cross_entropy_select(context, &desc, nullptr, nullptr), kNull, "plan"));
  EXPECT_TRUE(
      refused(lossrt_cross_entropy_run(nullptr, &args, nullptr, 0, nullptr), kNull, "plan"));
  EXPECT_TRUE(
      refused(lossrt_cross_entropy_run(plan.get(), nullptr, nullptr, 0, nullptr), kNull, "args"));
  EXPECT_TRUE(refused(lossrt_cross_entropy_candidates(context, &desc, nullptr, nullptr, 1, &count),
                      kNull, "skus"));
  EXPECT_TRUE(refused(lossrt_plan_get_info(plan.get(), nullptr), kNull, "info"));
  EXPECT_TRUE(refused(lossrt_plan_get_guarantee(plan.get(), nullptr), kNull, "guarantee"));
  EXPECT_TRUE(refused(lossrt_plan_describe(plan.get(), nullptr), kNull, "text"));
  EXPECT_TRUE(refused(lossrt_context_create_host(nullptr), kNull, "context"));
  EXPECT_TRUE(refused(lossrt_device_count(nullptr), kNull, "count"));
  lossrt_plan_destroy(nullptr);
  lossrt_context_destroy(nullptr);
}

TEST_P(BadInput, APreferenceIsHonouredOrRefused) {
  const auto select = [&](const CrossEntropyCase& test, const Preference& wish) {
    const Desc desc = descriptor_of(test);
    const lossrt_preference preference = wish.to_abi();
    lossrt_plan plan = nullptr;
    const lossrt_status status =
        lossrt_cross_entropy_select(device().context(), &desc, &preference, &plan);
    lossrt_plan_destroy(plan);
    return status;
  };
  const std::string sku = info_of(plan_for(device(), small())).sku;
  const std::string retired = sku.substr(0, sku.size() - 1) + "0";
  EXPECT_TRUE(refused(select(small(), {.sku = retired}), LOSSRT_STATUS_UNKNOWN_SKU, "sku"));
  EXPECT_TRUE(refused(select(small(), {.sku = "{}%n"}), LOSSRT_STATUS_UNKNOWN_SKU, "{}%n"));

  constexpr lossrt_status kUnmet = LOSSRT_STATUS_PREFERENCE_UNMET;
  CrossEntropyCase other = small();
  other.desc().dtype = LOSSRT_DTYPE_F16;
  EXPECT_TRUE(refused(select(other, {.sku = sku}), kUnmet, "sku"));
  if (!device().is_cuda()) return;
  other = small();
  other.shape = {1, 100'000, 100'000};
  EXPECT_TRUE(refused(select(other, {.sku = sku}), kUnmet, "sku"));
  EXPECT_TRUE(refused(select(other, {.max_workspace_bytes = 0}), kUnmet, "max_workspace_bytes"));
}

// As a later header would declare it.
template <typename Struct>
struct Longer {
  explicit Longer(void (*init)(Struct*, size_t)) { init(&known, sizeof *this); }
  Struct known;
  int64_t added = -1;
};

TEST_P(BadInput, ALongerStructIsAcceptedOnlyWhileItsTailIsZero) {
  Longer desc(lossrt_cross_entropy_desc_init);
  Longer preference(lossrt_preference_init);
  Longer args(lossrt_cross_entropy_args_init);
  EXPECT_EQ(desc.known.size, sizeof desc);
  desc.known.classes = 3;
  desc.known.reduction = LOSSRT_REDUCTION_NONE;
  const Plan plan = select_plan(device().context(), desc.known, &preference.known);
  const auto run = [&] {
    return lossrt_cross_entropy_run(plan.get(), &args.known, nullptr, 0, nullptr);
  };
  EXPECT_EQ(run(), LOSSRT_STATUS_OK) << lossrt_last_error();

  constexpr lossrt_status kUnknown = LOSSRT_STATUS_UNKNOWN_FIELD;
  args.added = int64_t{1} << 56;
  EXPECT_TRUE(refused(run(), kUnknown, "args"));
  for (const auto& [tail, name] :
       {std::pair{&desc.added, "desc"}, {&preference.added, "preference"}}) {
    *tail = 1;
    lossrt_plan out = nullptr;
    EXPECT_TRUE(refused(
        lossrt_cross_entropy_select(device().context(), &desc.known, &preference.known, &out),
        kUnknown, name));
    *tail = 0;
  }
}

TEST_P(BadInput, NothingIsWrittenPastTheSizeThatACallerStates) {
  const Plan plan = plan_for(device(), small());
  lossrt_plan_info info;
  info.fingerprint = 7;
  lossrt_plan_info_init(&info, offsetof(lossrt_plan_info, fingerprint));
  EXPECT_TRUE(refused(lossrt_plan_get_info(plan.get(), &info), kTooSmall, "size"));
  EXPECT_EQ(info.fingerprint, 7U);

  Longer longer(lossrt_plan_info_init);
  EXPECT_EQ(lossrt_plan_get_info(plan.get(), &longer.known), LOSSRT_STATUS_OK);
  EXPECT_EQ(longer.known.size, sizeof longer);
  EXPECT_EQ(longer.known.loss, LOSSRT_LOSS_CROSS_ENTROPY);
  EXPECT_EQ(longer.added, 0);
}

}  // namespace
}  // namespace lossrt::test
