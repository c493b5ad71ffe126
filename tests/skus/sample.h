// The problem of one SKU with fixed inputs on a device, for tests that compare runs bit for bit.
#pragma once

#include <deque>

#include "device/device.h"
#include "skus/names.h"

namespace lossrt::test {

class Sample {
 public:
  Sample(const tools::Device& device, const std::string& sku);

  // With the SKU pinned, or else the library's choice.
  [[nodiscard]] tools::Plan select(lossrt_context context, bool pinned = true) const;
  [[nodiscard]] std::vector<const char*> candidates() const;

  // Makes every step of a run, and returns a hash of all its outputs. A refusal is thrown.
  uint64_t run(const tools::Plan& plan, lossrt_stream stream = nullptr,
               const std::function<void()>& wait = {});

 private:
  // Between `least` and `least + range`.
  void* input(int32_t dtype, int64_t count, double least = -4, double range = 8);
  const void* indices(int64_t rows, int64_t classes);
  void* output(size_t bytes);
  void* keep(std::span<const std::byte> bytes);

  lossrt_cross_entropy_args args_for(const lossrt_cross_entropy_desc& desc);
  lossrt_linear_cross_entropy_args args_for(const lossrt_linear_cross_entropy_desc& desc);
  lossrt_pointwise_args args_for(const lossrt_pointwise_desc& desc);
  lossrt_divergence_args args_for(const lossrt_divergence_desc& desc);
  lossrt_rescale_args args_for(const lossrt_rescale_desc& desc);

  const tools::Device& device_;
  std::string sku_;
  AnyDesc desc_;
  uint64_t state_ = 0;
  std::deque<tools::Buffer> inputs_;
  std::deque<tools::Buffer> outputs_;
};

}  // namespace lossrt::test
