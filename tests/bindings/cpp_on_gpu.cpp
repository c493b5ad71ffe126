// The C++ binding on a GPU: each descriptor gives the host's result. It needs no test framework.
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <list>

#include "lossrt.hpp"

namespace lossrt {
namespace {

constexpr int64_t kRows = 6, kFeatures = 8, kClasses = 300;

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

// A context with operands in its memory. The loss and the gradients are one allocation.
class Place {
 public:
  Place(Context place, cudaStream_t queue) : context(std::move(place)), stream(queue) {}

  template <class T>
  T* put(const std::vector<T>& values) {
    const size_t bytes = values.size() * sizeof(T);
    void* memory = nullptr;
    if (context.info().backend == Backend::kHost) {
      memory = host_memory_.emplace_back(bytes).data();
    } else {
      check(cudaMalloc(&memory, bytes));
      device_memory_.emplace_back(memory, cudaFree);
    }
    copy(memory, values.data(), bytes);
    return static_cast<T*>(memory);
  }

  float* wave(size_t count, double rate) {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>(std::sin(rate * i * i));
    return put(values);
  }

  void copy(void* to, const void* from, size_t bytes) const {
    if (bytes == 0) return;
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
  }

  void* scratch(size_t bytes) { return put(std::vector<char>(bytes)); }

  template <class Desc>
  void run(const Desc& desc, const typename Plan<Desc>::Args& args,
           const Preference& preference = {}) {
    const auto plan = context.select(desc, preference);
    plan.run(args, scratch(plan.workspace_size()), plan.workspace_size(), stream);
    sku = plan.info().sku;
  }

  std::vector<float> read_results() const {
    std::vector<float> values(kResults);
    copy(values.data(), loss, kResults * sizeof(float));
    return values;
  }

 private:
  static constexpr size_t kResults = 4 + ((kRows + kClasses) * kFeatures);
  std::list<std::vector<std::byte>> host_memory_;
  std::list<std::unique_ptr<void, decltype(&cudaFree)>> device_memory_;

 public:
  Context context;
  cudaStream_t stream;
  const char* sku = nullptr;
  float* first = wave(kRows * kClasses, 0.37);
  float* second = wave(kClasses * kFeatures, 0.11);
  int64_t* targets = put<int64_t>({0, 299, -100, 17, 100, 99});
  float* loss = put(std::vector<float>(kResults));
  float* gradient = loss + 4;
};

void tuned_and_rescaled(Place& at) {
  const CrossEntropyDesc desc{.rows = kRows, .classes = kClasses, .pass = Pass::kFused};
  const CrossEntropyArgs args{
      .logits = at.first, .targets = at.targets, .loss = at.loss, .gradient = at.gradient};
  at.run(desc, args, {.sku = at.context.tune(desc, args, at.stream)});
  at.context.select(RescaleDesc{})
      .run({.gradient = at.gradient, .upstream = at.put<float>({3}), .columns = kRows * kClasses},
           at.stream);
}

// The last 200 classes are another shard's, whose statistics are there already.
void sharded(Place& at) {
  const auto plan = at.context.select(CrossEntropyDesc{.rows = kRows,
                                                       .classes = 200,
                                                       .logits_row_stride = kClasses,
                                                       .label_smoothing = 0.1,
                                                       .pass = Pass::kFused,
                                                       .shards = 2,
                                                       .total_classes = kClasses});
  const size_t bytes = plan.info().exchange_bytes;
  auto* all = static_cast<char*>(at.scratch(2 * bytes));
  void* workspace = at.scratch(plan.workspace_size());
  plan.run({.logits = at.first + 100,
            .targets = at.targets,
            .first_class = 100,
            .own_statistics = all + bytes},
           workspace, plan.workspace_size(), at.stream);
  plan.run_sharded(
      {.logits = at.first,
       .targets = at.targets,
       .loss = at.loss,
       .gradient = at.gradient,
       .classes = 100,
       .own_statistics = at.scratch(bytes),
       .all_statistics = all},
      [&](const void* own, void* gathered, size_t count) { at.copy(gathered, own, count); },
      workspace, plan.workspace_size(), at.stream);
  at.sku = plan.info().sku;
}

void linear(Place& at) {
  at.run(LinearCrossEntropyDesc{.rows = kRows,
                                .features = kFeatures,
                                .classes = kClasses,
                                .pass = Pass::kFused,
                                .hidden_gradient_kind = GradientKind::kInput,
                                .weight_gradient_kind = GradientKind::kAccumulated},
         {.hidden = at.first,
          .weight = at.second,
          .targets = at.targets,
          .loss = at.loss,
          .hidden_gradient = at.gradient,
          .weight_gradient = at.gradient + (kRows * kFeatures)});
}

void pointwise(Place& at) {
  at.run(PointwiseDesc{.columns = kRows * kClasses, .loss = Loss::kHuber, .pass = Pass::kFused},
         {.input = at.first, .targets = at.second, .loss = at.loss, .gradient = at.gradient});
}

void divergence(Place& at) {
  at.run(
      DivergenceDesc{
          .rows = kRows, .classes = kClasses, .loss = Loss::kJensenShannon, .pass = Pass::kFused},
      {.logits = at.first, .teacher = at.second, .loss = at.loss, .gradient = at.gradient});
}

// The loss within 1e-4 of itself, and the gradients within 1e-4 of their largest element.
bool agrees(void (*compute)(Place&), cudaStream_t stream) try {
  Place host(Context::host(), stream);
  Place gpu(Context::cuda(0), stream);
  compute(host);
  compute(gpu);
  const std::vector<float> expected = host.read_results();
  const std::vector<float> got = gpu.read_results();
  const float largest = *std::max_element(expected.begin() + 1, expected.end());
  bool same = largest > 0 && std::abs(got[0] - expected[0]) < 1e-4F * expected[0];
  for (size_t i = 1; i < got.size(); ++i) same &= std::abs(got[i] - expected[i]) < 1e-4F * largest;
  std::printf("%s: loss %.6f, %s\n", gpu.sku, got[0], same ? "agrees" : "DIFFERS");
  return same;
} catch (const std::exception& error) {
  std::puts(error.what());
  return false;
}

}  // namespace
}  // namespace lossrt

int main() try {
  using namespace lossrt;
  if (device_count() == 0) return 77;
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  // The stand-in runtime gives the default stream, and makes no context current.
  int failures = (context_id(stream) == 0) == (stream == nullptr) ? 0 : 1;
  for (const auto compute : {tuned_and_rescaled, sharded, linear, pointwise, divergence}) {
    failures += agrees(compute, stream) ? 0 : 1;
  }
  return failures;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
