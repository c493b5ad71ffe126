// A plan lists every buffer of its arguments, with what a run needs of it.
#include <algorithm>

#include "fixture.h"
#include "lossrt_tables.h"
#include "probe.h"
#include "skus/sample.h"

namespace lossrt::test {
namespace {

using tools::initialised;

lossrt_operand find(const std::vector<lossrt_operand>& operands, std::string_view name) {
  return operands.at(std::ranges::find(operands, name, &lossrt_operand::name) - operands.begin());
}

using Operands = OnDevice;
LOSSRT_TEST_ON(Operands, "host");

TEST_P(Operands, AreExactlyThePointersOfTheArguments) {
  for (const std::string& sku : released_skus(0, 1)) {
    const auto operands = operands_of(Sample(device(), sku).select(device().context()));
    const auto compare = [&]<class Desc>(const Desc&) {
      size_t next = 0;
      for (const auto& field : tables::Members<typename tables::Family<Desc>::Args>::kFields) {
        if (field.kind != tables::Kind::kInput && field.kind != tables::Kind::kOutput) continue;
        const lossrt_operand& operand = operands.at(next++);
        EXPECT_STREQ(operand.name, field.name);
        EXPECT_EQ(operand.offset, field.offset);
        EXPECT_EQ(operand.written, field.kind == tables::Kind::kOutput) << field.name;
      }
      EXPECT_EQ(next, operands.size()) << sku;
    };
    std::visit(compare, problem_for(sku));
  }
}

TEST_P(Operands, FollowARunsExtentsStridesAndFlags) {
  auto desc = initialised(lossrt_cross_entropy_desc_init);
  desc.rows = 8;
  desc.classes = 10;
  desc.dtype = LOSSRT_DTYPE_BF16;
  desc.pass = LOSSRT_PASS_FUSED;
  const tools::Plan plan = tools::select_plan(device().context(), desc);
  auto args = initialised(lossrt_cross_entropy_args_init);
  args.rows = 3;
  args.logits_row_stride = args.gradient_row_stride = 16;
  args.zero_padding = 1;
  const auto operands = operands_of(plan, &args);
  EXPECT_EQ(find(operands, "logits").bytes, 2U * ((2 * 16) + 10));
  EXPECT_EQ(find(operands, "gradient").bytes, 2U * 3 * 16);
  EXPECT_EQ(find(operands, "gradient").width, 10);
  EXPECT_EQ(find(operands, "targets").element_type, LOSSRT_ELEMENT_I64);
  EXPECT_EQ(find(operands, "targets").usage, LOSSRT_OPERAND_REQUIRED);
  EXPECT_EQ(find(operands, "lse").usage, LOSSRT_OPERAND_OPTIONAL);
  EXPECT_EQ(find(operands, "lse").bytes, 4U * 3);
  EXPECT_EQ(find(operands, "entropy").usage, LOSSRT_OPERAND_REFUSED);
  EXPECT_EQ(find(operands, "entropy").bytes, 0U);

  args.rows = 9;
  EXPECT_THROW(operands_of(plan, &args), tools::StatusError);
  EXPECT_TRUE(mentions(lossrt_last_error(), "rows"));
}

}  // namespace
}  // namespace lossrt::test
