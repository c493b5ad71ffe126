// Copies parts of the arena to the host, and widens them.
#include "bench/readback.h"

#include "device/elements.h"

namespace lossrt::tools {

std::vector<double> read_values(const InputSets& inputs, Region region, int32_t dtype,
                                int64_t first, int64_t count) {
  if (region.bytes == 0) return {};
  std::vector<std::byte> bytes(count * element_bytes(dtype));
  inputs.rig.arena.download(bytes, region.offset + first * element_bytes(dtype));
  return decode(dtype, bytes);
}

std::vector<double> read_row(const InputSets& inputs, Region region, int64_t row) {
  const Problem& problem = inputs.workload.problem;
  const int64_t stride = problem.class_stride();
  const int64_t first = row / stride * stride * problem.classes + row % stride;
  if (stride == 1) return read_values(inputs, region, problem.dtype, first, problem.classes);
  std::vector<double> values(problem.classes);
  for (int64_t i = 0; i < problem.classes; ++i) {
    values[i] = read_values(inputs, region, problem.dtype, first + i * stride, 1)[0];
  }
  return values;
}

int64_t read_integer(const InputSets& inputs, Region region, int64_t row) {
  const size_t width = region.bytes / inputs.workload.problem.terms();
  int64_t value = 0;
  inputs.rig.arena.download(std::as_writable_bytes(std::span(&value, 1)).first(width),
                            region.offset + row * width);
  return width == sizeof(int32_t) ? static_cast<int32_t>(value) : value;
}

double read_sum(const InputSets& inputs, Region region, int32_t dtype) {
  const auto count = static_cast<int64_t>(region.bytes / element_bytes(dtype));
  return inputs.rig.sum(count, SumValues{inputs.at(region), count, dtype, nullptr});
}

}  // namespace lossrt::tools
