/* The mean cross entropy of two rows of logits, and its gradient. */
#include <lossrt.h>
#include <stdio.h>
#include <stdlib.h>

static void check(lossrt_status status) {
  if (status == LOSSRT_STATUS_OK) return;
  fprintf(stderr, "%s: %s\n", lossrt_status_name(status), lossrt_last_error());
  exit(1);
}

int main(void) {
  /* For a GPU: lossrt_context_create_cuda(0, &context), buffers in device memory, and a stream. */
  lossrt_context context;
  check(lossrt_context_create_host(&context));
  const float logits[2][3] = {{2.0F, 1.0F, 0.1F}, {0.5F, 2.5F, 0.3F}};
  const int64_t targets[2] = {0, 1};
  float loss, gradient[2][3];

  lossrt_cross_entropy_desc desc;
  lossrt_cross_entropy_desc_init(&desc, sizeof desc);
  desc.rows = 2;
  desc.classes = 3;
  desc.pass = LOSSRT_PASS_FUSED;
  lossrt_plan plan;
  check(lossrt_cross_entropy_select(context, &desc, NULL, &plan));
  lossrt_plan_info info;
  lossrt_plan_info_init(&info, sizeof info);
  check(lossrt_plan_get_info(plan, &info));
  void* workspace = malloc(info.workspace_bytes);

  lossrt_cross_entropy_args args;
  lossrt_cross_entropy_args_init(&args, sizeof args);
  args.logits = logits;
  args.targets = targets;
  args.loss = &loss;
  args.gradient = gradient;
  check(lossrt_cross_entropy_run(plan, &args, workspace, info.workspace_bytes, NULL));
  printf("%s: loss %.4f, first gradient %.4f\n", info.sku, loss, gradient[0][0]);

  free(workspace);
  lossrt_plan_destroy(plan);
  lossrt_context_destroy(context);
  return 0;
}
