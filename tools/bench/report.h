// The benchmark's results, printed as a table or as JSON.
#pragma once

#include <string>
#include <vector>

#include "bench/floor.h"
#include "bench/host_time.h"

namespace lossrt::tools {

struct Measurement {
  std::string name;
  std::string pass;
  std::string sku;
  std::string origin;
  bool chosen = false;  // by select, under the same preference
  uint64_t workspace_bytes = 0;
  double time_us = 0;
  Floor floor;
  std::string error;  // if not empty, there is no time
};

void print_heading(size_t name_width);
void print_row(const Measurement& measurement, size_t name_width);
void print_json(const std::vector<Measurement>& measurements);

void print_table(const HostTime& times);
void print_json(const HostTime& times);

}  // namespace lossrt::tools
