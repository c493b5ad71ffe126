/* A program of the first release, built with frozen headers and run against today's library. */
#include <lossrt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void expect(int holds, const char* claim) {
  if (holds) return;
  fprintf(stderr, "not so: %s\nlast error: %s\n", claim, lossrt_last_error());
  exit(1);
}

#define EXPECT(claim) expect((claim) != 0, #claim)
#define OK(call) EXPECT((call) == LOSSRT_STATUS_OK)

/* Bytes of 0xff follow each struct. A library whose own struct is longer would read them as NaNs
 * and negative numbers, or overwrite them. */
#define GUARDED(type, name)            \
  struct {                             \
    type value;                        \
    uint64_t guard[32];                \
  } name;                              \
  memset(&(name), 0xff, sizeof(name)); \
  type##_init(&(name).value, sizeof(type))
#define INTACT(name) EXPECT((name).guard[0] == UINT64_MAX)

static void cross_entropy(lossrt_context context) {
  GUARDED(lossrt_cross_entropy_desc, desc);
  desc.value.rows = 2;
  desc.value.classes = 2;
  desc.value.pass = LOSSRT_PASS_FUSED;
  GUARDED(lossrt_preference, preference);
  lossrt_plan plan;
  OK(lossrt_cross_entropy_select(context, &desc.value, &preference.value, &plan));

  GUARDED(lossrt_plan_info, info);
  GUARDED(lossrt_guarantee, guarantee);
  OK(lossrt_plan_get_info(plan, &info.value));
  OK(lossrt_plan_get_guarantee(plan, &guarantee.value));
  OK(lossrt_cross_entropy_get_desc(plan, &desc.value));
  EXPECT(info.value.loss == LOSSRT_LOSS_CROSS_ENTROPY && info.value.dtype == LOSSRT_DTYPE_F32);
  EXPECT(guarantee.value.deterministic && desc.value.classes == 2);
  INTACT(info);
  INTACT(guarantee);
  INTACT(desc);

  const float logits[] = {3, 3, 1, 2};
  const int64_t targets[] = {0, -100};
  float loss, gradient[4];
  GUARDED(lossrt_cross_entropy_args, args);
  args.value.logits = logits;
  args.value.targets = targets;
  args.value.gradient = gradient;
  EXPECT(lossrt_cross_entropy_run(plan, &args.value, NULL, 0, NULL) == LOSSRT_STATUS_NULL_POINTER);
  args.value.loss = &loss;
  OK(lossrt_cross_entropy_run(plan, &args.value, NULL, 0, NULL));
  EXPECT(fabs(loss - log(2)) <= 2e-5 * log(2));
  EXPECT(fabs(gradient[0] + 0.5) <= 1e-5 && gradient[2] == 0);
  lossrt_plan_destroy(plan);
}

/* One shard, so that the fields at the structs' ends matter. */
static void linear_cross_entropy(lossrt_context context) {
  GUARDED(lossrt_linear_cross_entropy_desc, desc);
  desc.value.rows = 1;
  desc.value.features = 1;
  desc.value.classes = desc.value.total_classes = 2;
  desc.value.shards = 1;
  desc.value.pass = LOSSRT_PASS_FUSED;
  desc.value.bias_gradient_kind = LOSSRT_GRADIENT_REAL;
  desc.value.has_bias = 1;
  lossrt_plan plan;
  OK(lossrt_linear_cross_entropy_select(context, &desc.value, NULL, &plan));
  OK(lossrt_linear_cross_entropy_get_desc(plan, &desc.value));
  INTACT(desc);
  GUARDED(lossrt_plan_info, info);
  OK(lossrt_plan_get_info(plan, &info.value));
  EXPECT(info.value.exchanges == 1);

  const float hidden = 2, weight[] = {1, 4}, bias[] = {6, 0};
  const int64_t target = 0;
  float loss, bias_gradient[2];
  void* workspace = malloc(info.value.workspace_bytes);
  GUARDED(lossrt_linear_cross_entropy_args, args);
  args.value.hidden = &hidden;
  args.value.weight = weight;
  args.value.bias = bias;
  args.value.targets = &target;
  args.value.loss = &loss;
  args.value.bias_gradient = bias_gradient;
  args.value.all_statistics = args.value.own_statistics = malloc(info.value.exchange_bytes);
  for (; args.value.step <= 1; ++args.value.step) {
    OK(lossrt_linear_cross_entropy_run(plan, &args.value, workspace, info.value.workspace_bytes,
                                       NULL));
  }
  EXPECT(fabs(loss - log(2)) <= 2e-5 * log(2) && fabs(bias_gradient[0] + 0.5) <= 1e-5);
  free(args.value.own_statistics);
  free(workspace);
  lossrt_plan_destroy(plan);
}

static void divergence(lossrt_context context) {
  GUARDED(lossrt_divergence_desc, desc);
  desc.value.rows = 1;
  desc.value.classes = 2;
  lossrt_plan plan;
  OK(lossrt_divergence_select(context, &desc.value, NULL, &plan));

  const float logits[] = {3, 3};
  const float teacher[] = {0, -INFINITY};
  float loss;
  GUARDED(lossrt_divergence_args, args);
  args.value.logits = logits;
  args.value.teacher = teacher;
  args.value.loss = &loss;
  OK(lossrt_divergence_run(plan, &args.value, NULL, 0, NULL));
  EXPECT(fabs(loss - log(2)) <= 2e-5 * log(2));
  lossrt_plan_destroy(plan);
}

static void pointwise(lossrt_context context) {
  GUARDED(lossrt_pointwise_desc, desc);
  desc.value.columns = 2;
  lossrt_plan plan;
  OK(lossrt_pointwise_select(context, &desc.value, NULL, &plan));

  const float input[] = {0.5F, 3};
  const float targets[] = {0, 1};
  float loss;
  GUARDED(lossrt_pointwise_args, args);
  args.value.input = input;
  args.value.targets = targets;
  args.value.loss = &loss;
  OK(lossrt_pointwise_run(plan, &args.value, NULL, 0, NULL));
  EXPECT(loss == 0.8125F);
  lossrt_plan_destroy(plan);
}

static void rescale(lossrt_context context) {
  GUARDED(lossrt_rescale_desc, desc);
  lossrt_plan plan;
  OK(lossrt_rescale_select(context, &desc.value, &plan));

  float gradient = 2;
  const float upstream = 3;
  GUARDED(lossrt_rescale_args, args);
  args.value.gradient = &gradient;
  args.value.upstream = &upstream;
  args.value.columns = 1;
  OK(lossrt_rescale_run(plan, &args.value, NULL));
  EXPECT(gradient == 6);
  lossrt_plan_destroy(plan);
}

int main(void) {
  EXPECT(lossrt_version() / 10000 == LOSSRT_VERSION_MAJOR);
  lossrt_context context;
  OK(lossrt_context_create_host(&context));
  GUARDED(lossrt_context_info, info);
  OK(lossrt_context_get_info(context, &info.value));
  EXPECT(info.value.backend == LOSSRT_BACKEND_HOST);
  INTACT(info);

  cross_entropy(context);
  linear_cross_entropy(context);
  divergence(context);
  pointwise(context);
  rescale(context);
  lossrt_context_destroy(context);
  return 0;
}
