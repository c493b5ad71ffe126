/* Preloaded over the library on the host, it spoils f32 results as LOSSRT_TEST_FAULT says. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <lossrt.h>
#include <stdlib.h>
#include <string.h>

lossrt_status lossrt_cross_entropy_run(lossrt_plan plan, const lossrt_cross_entropy_args* args,
                                       void* workspace, size_t workspace_bytes,
                                       lossrt_stream stream) {
  __typeof__(&lossrt_cross_entropy_run) run = NULL;
  *(void**)&run = dlsym(RTLD_NEXT, "lossrt_cross_entropy_run");
  const char* fault = getenv("LOSSRT_TEST_FAULT");
  if (fault == NULL) abort();
  enum { kSomeElement = 4321 };
  float* gradient = args->gradient;
  const float before = gradient[kSomeElement];

  const lossrt_status status = run(plan, args, workspace, workspace_bytes, stream);
  if (strcmp(fault, "mean") == 0) *(float*)args->loss *= 1.001F;
  if (strcmp(fault, "row") == 0 && args->row_losses) *(float*)args->row_losses += 0.01F;
  if (strcmp(fault, "gradient") == 0) gradient[0] += 1e-5F;
  if (strcmp(fault, "unwritten") == 0) gradient[kSomeElement] = before;
  return status;
}
