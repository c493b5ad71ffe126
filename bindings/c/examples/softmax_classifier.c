/* Trains a linear classifier by gradient descent. With -DON_GPU the loss runs on the GPU. */
#include <lossrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kRows = 256, kFeatures = 8, kClasses = 4, kSteps = 100, kExitNoGpu = 77 };

static void fail(const char* reason) {
  fprintf(stderr, "%s\n", reason);
  exit(1);
}

static void check(lossrt_status status) {
  if (status == LOSSRT_STATUS_OK) return;
  fprintf(stderr, "%s: %s\n", lossrt_status_name(status), lossrt_last_error());
  exit(status == LOSSRT_STATUS_NO_DRIVER || status == LOSSRT_STATUS_NO_DEVICE ? kExitNoGpu : 1);
}

#ifdef ON_GPU
#include <cuda_runtime_api.h>

static void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

static void create_context(lossrt_context* context) {
  check(lossrt_context_create_cuda(0, context));
}

static void* allocate(size_t bytes) {
  void* memory = NULL;
  check_cuda(cudaMalloc(&memory, bytes));
  return memory;
}

static void release(void* memory) { check_cuda(cudaFree(memory)); }

/* Ordered with the default stream, on which the loss runs. */
static void copy(void* to, const void* from, size_t bytes) {
  check_cuda(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}
#else
static void create_context(lossrt_context* context) { check(lossrt_context_create_host(context)); }

static void* allocate(size_t bytes) {
  void* memory = malloc(bytes);
  if (!memory) fail("out of memory");
  return memory;
}

static void release(void* memory) { free(memory); }
static void copy(void* to, const void* from, size_t bytes) { memcpy(to, from, bytes); }
#endif

/* What lossrt reads and writes. */
typedef struct batch {
  float logits[kRows][kClasses]; /* replaced by their gradient */
  int64_t targets[kRows];
  float loss;
} batch;

static float features[kRows][kFeatures];
static float weights[kFeatures][kClasses];

/* Each class is a cloud of points around one axis. */
static void make_samples(batch* data) {
  uint32_t random = 1;
  for (int row = 0; row < kRows; ++row) {
    data->targets[row] = row % kClasses;
    for (int f = 0; f < kFeatures; ++f) {
      random = random * 1664525U + 1013904223U;
      features[row][f] = (float)(random >> 8) / (1 << 24) - 0.5F + (f == row % kClasses);
    }
  }
}

static void predict(batch* data) {
  for (int row = 0; row < kRows; ++row) {
    for (int c = 0; c < kClasses; ++c) {
      data->logits[row][c] = 0;
      for (int f = 0; f < kFeatures; ++f) data->logits[row][c] += features[row][f] * weights[f][c];
    }
  }
}

static void descend(const batch* data, float rate) {
  for (int row = 0; row < kRows; ++row) {
    for (int f = 0; f < kFeatures; ++f) {
      for (int c = 0; c < kClasses; ++c) {
        weights[f][c] -= rate * features[row][f] * data->logits[row][c];
      }
    }
  }
}

int main(void) {
  lossrt_context context;
  create_context(&context);

  lossrt_cross_entropy_desc desc;
  lossrt_cross_entropy_desc_init(&desc, sizeof desc);
  desc.rows = kRows;
  desc.classes = kClasses;
  desc.pass = LOSSRT_PASS_FUSED;
  lossrt_plan plan;
  check(lossrt_cross_entropy_select(context, &desc, NULL, &plan));
  lossrt_plan_info info;
  lossrt_plan_info_init(&info, sizeof info);
  check(lossrt_plan_get_info(plan, &info));
  printf("%s\n", info.sku);

  void* workspace = info.workspace_bytes ? allocate(info.workspace_bytes) : NULL;
  batch* data = allocate(sizeof *data);
  static batch local; /* the rest of the model stays on the CPU */
  make_samples(&local);

  lossrt_cross_entropy_args args;
  lossrt_cross_entropy_args_init(&args, sizeof args);
  args.logits = data->logits;
  args.targets = data->targets;
  args.loss = &data->loss;
  args.gradient = data->logits;

  for (int step = 0; step <= kSteps; ++step) {
    predict(&local);
    copy(data, &local, sizeof local);
    check(lossrt_cross_entropy_run(plan, &args, workspace, info.workspace_bytes, NULL));
    copy(&local, data, sizeof local);
    if (step % 20 == 0) printf("step %3d  loss %.4f\n", step, local.loss);
    descend(&local, 2.0F);
  }

  release(data);
  release(workspace);
  lossrt_plan_destroy(plan);
  lossrt_context_destroy(context);
  return 0;
}
