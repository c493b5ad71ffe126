// What lossrt's calls cost on the CPU.
#pragma once

#include <string>
#include <vector>

#include "model/case.h"

namespace lossrt::tools {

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
