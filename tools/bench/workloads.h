// The list of workloads, read from CSV.
#pragma once

#include <string>
#include <vector>

#include "model/case.h"

namespace lossrt::tools {

struct Workload {
  std::string name;
  Case problem;  // as read from a list, its pass is fused
  double ignored_share = 0;
};

// Throws std::runtime_error naming the file, the line and the cause.
std::vector<Workload> read_workloads(const std::string& path);

}  // namespace lossrt::tools
