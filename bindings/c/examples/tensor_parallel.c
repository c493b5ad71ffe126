/* Linear cross entropy with the classes sharded over every GPU, checked against one GPU's. */
#include <lossrt_nccl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRows = 96, kFeatures = 16, kClasses = 1001, kMostRanks = 64, kExitNoGpu = 77 };

/* Too little for all the logits, so the plan works in chunks. */
enum { kWorkspaceCap = 128 << 10 };

/* Ending the process ends every rank, so none is left waiting. */
static void fail(const char* reason) {
  fprintf(stderr, "%s\n", reason);
  exit(1);
}

static void check(lossrt_status status) {
  if (status != LOSSRT_STATUS_OK) fail(lossrt_last_error());
}

static void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) fail(cudaGetErrorString(error));
}

static void check_nccl(ncclResult_t result) {
  if (result != ncclSuccess) fail(ncclGetErrorString(result));
}

typedef struct inputs {
  float hidden[kRows * kFeatures];
  float weight[kClasses * kFeatures]; /* a real rank would hold only its own rows */
  int64_t targets[kRows];
} inputs;

typedef struct outputs {
  float hidden_gradient[kRows * kFeatures];
  float weight_gradient[kClasses * kFeatures];
  float loss;
} outputs;

/* One GPU's part. Without a communicator it holds all classes, and its plan is not sharded. */
typedef struct part {
  int device;
  ncclComm_t communicator;
  int64_t first_class, classes;
  lossrt_plan plan;
  lossrt_plan_info info;
  cudaStream_t stream;
  inputs* in;
  outputs* out;
  void *workspace, *statistics;
  outputs result;
} part;

static inputs problem;
static int32_t ranks;

static void make_problem(void) {
  for (int i = 0; i < kRows * kFeatures; ++i) problem.hidden[i] = sinf((float)i * 0.7F);
  for (int i = 0; i < kClasses * kFeatures; ++i) problem.weight[i] = cosf((float)(i * i % 997));
  for (int row = 0; row < kRows; ++row) problem.targets[row] = row % 7 ? row * 31 % kClasses : -100;
}

/* Each shard is larger than the one before. */
static int64_t first_class_of(int64_t rank) { return kClasses * rank * rank / ranks / ranks; }

static void select_plan(part* self) {
  lossrt_linear_cross_entropy_desc desc;
  lossrt_linear_cross_entropy_desc_init(&desc, sizeof desc);
  desc.rows = kRows;
  desc.features = kFeatures;
  desc.classes = kClasses;
  desc.label_smoothing = 0.1;
  desc.pass = LOSSRT_PASS_FUSED;
  desc.hidden_gradient_kind = LOSSRT_GRADIENT_REAL;
  desc.weight_gradient_kind = LOSSRT_GRADIENT_INPUT;
  lossrt_preference preference;
  lossrt_preference_init(&preference, sizeof preference);
  if (self->communicator) {
    desc.shards = ranks;
    desc.total_classes = kClasses;
    desc.classes = kClasses - first_class_of(ranks - 1); /* the largest shard's, on every rank */
    preference.max_workspace_bytes = kWorkspaceCap;
  }
  lossrt_context context;
  check(lossrt_context_create_cuda(self->device, &context));
  check(lossrt_linear_cross_entropy_select(context, &desc, &preference, &self->plan));
  lossrt_context_destroy(context);
  lossrt_plan_info_init(&self->info, sizeof self->info);
  check(lossrt_plan_get_info(self->plan, &self->info));
}

/* Allocating and loading kernels can wait for other GPUs, so every rank is ready before any enters
 * a collective. */
static void prepare(part* self) {
  check_cuda(cudaSetDevice(self->device));
  select_plan(self);
  check_cuda(cudaStreamCreate(&self->stream));
  check_cuda(cudaMalloc((void**)&self->in, sizeof(inputs)));
  check_cuda(cudaMalloc((void**)&self->out, sizeof(outputs)));
  check_cuda(cudaMalloc(&self->workspace, self->info.workspace_bytes));
  check_cuda(cudaMalloc(&self->statistics, ranks * self->info.exchange_bytes));
  check_cuda(
      cudaMemcpyAsync(self->in, &problem, sizeof problem, cudaMemcpyHostToDevice, self->stream));
}

static void* run(void* argument) {
  part* self = argument;
  check_cuda(cudaSetDevice(self->device));
  lossrt_linear_cross_entropy_args args;
  lossrt_linear_cross_entropy_args_init(&args, sizeof args);
  args.first_class = self->first_class;
  args.classes = self->classes;
  args.hidden = self->in->hidden;
  args.weight = self->in->weight + (self->first_class * kFeatures);
  args.targets = self->in->targets;
  args.loss = &self->out->loss;
  args.hidden_gradient = self->out->hidden_gradient;
  args.weight_gradient = self->out->weight_gradient;

  const size_t bytes = self->info.workspace_bytes;
  if (self->communicator) {
    lossrt_nccl nccl = {.communicator = self->communicator,
                        .statistics = self->statistics,
                        .statistics_bytes = ranks * self->info.exchange_bytes};
    if (lossrt_nccl_linear_cross_entropy_run(&nccl, self->plan, &args, self->workspace, bytes,
                                             self->stream) != LOSSRT_NCCL_OK) {
      fail(nccl.error);
    }
  } else {
    check(lossrt_linear_cross_entropy_run(self->plan, &args, self->workspace, bytes, self->stream));
  }
  check_cuda(cudaStreamSynchronize(self->stream));
  return NULL;
}

static void finish(part* self) {
  check_cuda(cudaSetDevice(self->device));
  check_cuda(cudaMemcpy(&self->result, self->out, sizeof(outputs), cudaMemcpyDeviceToHost));
  void* buffers[] = {self->in, self->out, self->workspace, self->statistics};
  for (size_t i = 0; i < sizeof buffers / sizeof *buffers; ++i) check_cuda(cudaFree(buffers[i]));
  if (self->communicator) check_nccl(ncclCommDestroy(self->communicator));
  check_cuda(cudaStreamDestroy(self->stream));
  lossrt_plan_destroy(self->plan);
}

/* Within 1e-5 of the largest expected value. */
static int agree(const float* values, const float* expected, int64_t count) {
  float largest = 0;
  for (int64_t i = 0; i < count; ++i) largest = fmaxf(largest, fabsf(expected[i]));
  for (int64_t i = 0; i < count; ++i) {
    if (!(fabsf(values[i] - expected[i]) <= 1e-5F * largest)) return 0;
  }
  return 1;
}

int main(void) {
  if (lossrt_device_count(&ranks) != LOSSRT_STATUS_OK) {
    fprintf(stderr, "%s\n", lossrt_last_error());
    return kExitNoGpu;
  }
  if (ranks > kMostRanks) ranks = kMostRanks;
  make_problem();
  static part whole, shards[kMostRanks];
  whole.classes = kClasses;
  prepare(&whole);
  run(&whole);
  finish(&whole);
  printf("unsharded: %s, loss %.6f\n", whole.info.sku, whole.result.loss);

  ncclComm_t communicators[kMostRanks];
  check_nccl(ncclCommInitAll(communicators, ranks, NULL));
  for (int rank = 0; rank < ranks; ++rank) {
    shards[rank].device = rank;
    shards[rank].communicator = communicators[rank];
    shards[rank].first_class = first_class_of(rank);
    shards[rank].classes = first_class_of(rank + 1) - first_class_of(rank);
    prepare(&shards[rank]);
  }
  printf("sharded: %s, %d all-gathers of %d bytes a rank\n", shards[0].info.sku,
         (int)shards[0].info.exchanges, (int)shards[0].info.exchange_bytes);
  pthread_t threads[kMostRanks];
  for (int rank = 0; rank < ranks; ++rank) {
    if (pthread_create(&threads[rank], NULL, run, &shards[rank]) != 0) fail("no thread");
  }
  for (int rank = 0; rank < ranks; ++rank) pthread_join(threads[rank], NULL);

  int wrong = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    part* shard = &shards[rank];
    finish(shard);
    const outputs *got = &shard->result, *expected = &whole.result;
    const int same =
        agree(&got->loss, &expected->loss, 1) &&
        agree(got->hidden_gradient, expected->hidden_gradient, kRows * kFeatures) &&
        agree(got->weight_gradient, expected->weight_gradient + (shard->first_class * kFeatures),
              shard->classes * kFeatures);
    printf("rank %d: %d classes, loss %.6f, %s\n", rank, (int)shard->classes, got->loss,
           same ? "agrees" : "DIFFERS");
    wrong |= !same;
  }
  return wrong;
}
