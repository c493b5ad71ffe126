/* Shares a stream and memory with the CUDA runtime, and replays a captured run on new targets. */
#include <cuda_runtime_api.h>
#include <lossrt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { kRows = 64, kClasses = 1000, kExitNoGpu = 77 };

static void check(lossrt_status status) {
  if (status == LOSSRT_STATUS_OK) return;
  fprintf(stderr, "%s: %s\n", lossrt_status_name(status), lossrt_last_error());
  exit(1);
}

static void check_cuda(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
  exit(1);
}

static void* allocate(size_t bytes) {
  void* memory = NULL;
  check_cuda(cudaMalloc(&memory, bytes));
  return memory;
}

static float host_logits[kRows][kClasses];
static int64_t host_targets[kRows];

int main(void) {
  int32_t devices;
  if (lossrt_device_count(&devices) != LOSSRT_STATUS_OK) {
    fprintf(stderr, "%s\n", lossrt_last_error());
    return kExitNoGpu;
  }
  cudaStream_t stream;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  lossrt_context context;
  check(lossrt_context_create_from_stream(stream, &context));

  /* Selection loads the kernels, so it comes before the capture. */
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

  void* logits = allocate(sizeof host_logits);
  void* targets = allocate(sizeof host_targets);
  void* workspace = allocate(info.workspace_bytes);
  lossrt_cross_entropy_args args;
  lossrt_cross_entropy_args_init(&args, sizeof args);
  args.logits = logits;
  args.targets = targets;
  args.loss = allocate(sizeof(float));
  args.gradient = allocate(sizeof host_logits);

  cudaGraph_t graph;
  cudaGraphExec_t replay;
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  check(lossrt_cross_entropy_run(plan, &args, workspace, info.workspace_bytes, stream));
  check_cuda(cudaStreamEndCapture(stream, &graph));
  check_cuda(cudaGraphInstantiate(&replay, graph, 0));
  /* The graph needs only the buffers. */
  lossrt_plan_destroy(plan);
  lossrt_context_destroy(context);

  /* Every row is 0, -1, -2, ..., so the loss of class t is t - log(1 - 1/e). */
  for (int row = 0; row < kRows; ++row) {
    for (int c = 0; c < kClasses; ++c) host_logits[row][c] = (float)-c;
  }
  check_cuda(
      cudaMemcpyAsync(logits, host_logits, sizeof host_logits, cudaMemcpyHostToDevice, stream));

  int wrong = 0;
  for (int target = 0; target < 3; ++target) {
    for (int row = 0; row < kRows; ++row) host_targets[row] = target;
    float loss;
    check_cuda(cudaMemcpyAsync(targets, host_targets, sizeof host_targets, cudaMemcpyHostToDevice,
                               stream));
    check_cuda(cudaGraphLaunch(replay, stream));
    check_cuda(cudaMemcpyAsync(&loss, args.loss, sizeof loss, cudaMemcpyDeviceToHost, stream));
    check_cuda(cudaStreamSynchronize(stream));
    const double expected = target - log1p(-exp(-1));
    printf("target %d  loss %.6f  expected %.6f\n", target, loss, expected);
    wrong |= !(fabs(loss - expected) <= 2e-5 * expected);
  }

  check_cuda(cudaGraphExecDestroy(replay));
  check_cuda(cudaGraphDestroy(graph));
  void* buffers[] = {logits, targets, workspace, args.loss, args.gradient};
  for (size_t i = 0; i < sizeof buffers / sizeof *buffers; ++i) check_cuda(cudaFree(buffers[i]));
  check_cuda(cudaStreamDestroy(stream));
  return wrong;
}
