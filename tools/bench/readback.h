// Reads values of the first input set, and of its outputs, back from the device.
#pragma once

#include <vector>

#include "bench/input_sets.h"

namespace lossrt::tools {

// An empty region gives an empty vector.
std::vector<double> read_values(const InputSets& inputs, Region region, int32_t dtype,
                                int64_t first, int64_t count);
// One row's classes, from a region that is laid out like the input.
std::vector<double> read_row(const InputSets& inputs, Region region, int64_t row);
// From a region with one integer for each row.
int64_t read_integer(const InputSets& inputs, Region region, int64_t row);
// Summed on the device, in f64.
double read_sum(const InputSets& inputs, Region region, int32_t dtype);

}  // namespace lossrt::tools
