// What lossrt's times are set beside: on the device a floor, and on the CPU bare launches.
#pragma once

#include "bench/input_sets.h"

namespace lossrt::tools {

// How long a plain kernel takes to move the fewest bytes that a job needs, or, if that is longer,
// how long its bare matrix products take.
struct Floor {
  size_t bytes_read = 0;
  size_t bytes_written = 0;
  double time_us = 0;
};

// Overwrites the sets' outputs.
Floor measure_floor(const InputSets& inputs, int32_t pass, int replays);

// A linear loss's: of the logits' product, and unless the pass is forward, of the two gradients'
// too. It needs a GPU, and overwrites the sets' gradients.
double time_bare_products_us(const InputSets& inputs, int32_t pass, int replays);

// What lossrt's calls cost on the CPU.
struct HostTime {
  struct Line {
    std::string name;
    int64_t launches;
    double run_us;
    double bare_launches_us;  // as many launches of an idle kernel, straight through the driver
    double select_us;         // for a descriptor that has been selected before
  };

  double first_plan_ms;  // with its context, once CUDA is up
  std::vector<Line> cases;
};

// Must be the process's first use of lossrt on the device.
HostTime measure_host_time(const std::string& device_name, const Preference& preference,
                           int batches);

}  // namespace lossrt::tools
