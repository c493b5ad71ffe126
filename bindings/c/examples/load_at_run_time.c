/* Smooth L1 in a program that is not linked to lossrt. Usage: load_at_run_time [LIBRARY] */
#include <lossrt_loader.h>
#include <stdio.h>
#include <stdlib.h>

static lossrt_api lossrt;

static void check(lossrt_status status) {
  if (status == LOSSRT_STATUS_OK) return;
  fprintf(stderr, "%s: %s\n", lossrt.status_name(status), lossrt.last_error());
  exit(1);
}

int main(int argc, char** argv) {
  if (!lossrt_load(&lossrt, argc > 1 ? argv[1] : NULL)) {
    fprintf(stderr, "%s\n", lossrt.load_error);
    return 1;
  }
  const float input[] = {0.5F, 3.0F};
  const float targets[] = {0.0F, 1.0F};
  float loss;

  lossrt_context context;
  check(lossrt.context_create_host(&context));
  lossrt_pointwise_desc desc;
  lossrt.pointwise_desc_init(&desc, sizeof desc);
  desc.columns = 2;
  lossrt_plan plan;
  check(lossrt.pointwise_select(context, &desc, NULL, &plan));

  lossrt_pointwise_args args;
  lossrt.pointwise_args_init(&args, sizeof args);
  args.input = input;
  args.targets = targets;
  args.loss = &loss;
  check(lossrt.pointwise_run(plan, &args, NULL, 0, NULL)); /* the host needs no workspace */
  printf("loss %.4f\n", loss);

  lossrt.plan_destroy(plan);
  lossrt.context_destroy(context);
  return 0;
}
