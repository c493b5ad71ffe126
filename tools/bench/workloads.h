// The list of workloads, read from CSV.
#pragma once

#include <string>
#include <vector>

#include "problem/problem.h"

namespace lossrt::tools {

struct Workload {
  std::string name;
  Problem problem;
  double ignored_share = 0;
};

// Throws std::runtime_error naming the file, the line and the cause.
std::vector<Workload> read_workloads(const std::string& path);

}  // namespace lossrt::tools
