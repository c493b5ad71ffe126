// `lossrt bench`: checks and times each workload's plans beside their floor, and reports.
#include <algorithm>
#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>

#include "bench/baselines.h"
#include "bench/spot_check.h"
#include "command/commands.h"
#include "progress.h"
#include "text.h"

namespace lossrt::tools {
namespace {

// Enough input that a set has left the GPU's cache before its next turn.
constexpr size_t kRotatedBytes = 200'000'000;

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

using Json = nlohmann::ordered_json;

double rounded(double time) { return std::round(time * 1000) / 1000; }

void dump(const Json& json) {
  print("{}\n", json.dump(1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
}

void print_row(const Measurement& m, size_t name_width) {
  const std::string figures = m.error.empty()
                                  ? formatted("{:9.1f} {:9.1f} {:5.1f}%", m.time_us,
                                              m.floor.time_us, 100 * m.floor.time_us / m.time_us)
                                  : "failed";
  print("{:<{}} {:<7} {:>26}  {}{}{}\n", m.name, name_width, m.pass, figures, m.chosen ? "" : "  ",
        m.sku, m.origin == "compiled" ? " (compiled)" : "");
  static_cast<void>(std::fflush(stdout));
}

void print_json(const std::vector<Measurement>& measurements) {
  Json lines = Json::array();
  for (const Measurement& m : measurements) {
    Json line{{"name", m.name},
              {"pass", m.pass},
              {"sku", m.sku},
              {"chosen", m.chosen},
              {"origin", m.origin},
              {"workspace_bytes", m.workspace_bytes},
              {"bytes_read", m.floor.bytes_read},
              {"bytes_written", m.floor.bytes_written},
              {"floor_us", rounded(m.floor.time_us)}};
    if (m.error.empty()) {
      line["time_us"] = rounded(m.time_us);
    } else {
      line["error"] = m.error;
    }
    lines.push_back(line);
  }
  dump(lines);
}

void print_table(const HostTime& times) {
  print("{:<28} {:>8} {:>8} {:>8} {:>8} {:>9}\n", "case", "launches", "run_us", "bare_us",
        "extra_us", "select_us");
  for (const HostTime::Line& c : times.cases) {
    print("{:<28} {:8} {:8.2f} {:8.2f} {:8.2f} {:9.2f}\n", c.name, c.launches, c.run_us,
          c.bare_launches_us, c.run_us - c.bare_launches_us, c.select_us);
  }
  print("context and first plan: {:.2f} ms\n", times.first_plan_ms);
}

void print_json(const HostTime& times) {
  Json json;
  json["first_plan_ms"] = rounded(times.first_plan_ms);
  for (const HostTime::Line& c : times.cases) {
    json["cases"].push_back({{"name", c.name},
                             {"launches", c.launches},
                             {"run_us", rounded(c.run_us)},
                             {"bare_launches_us", rounded(c.bare_launches_us)},
                             {"select_us", rounded(c.select_us)}});
  }
  dump(json);
}

int replays(const Request& request) { return request.quick ? 3 : 21; }

SetLayout layout_of(const Device& device, const Workload& workload) {
  return {device, workload.problem, device.is_cuda() ? kRotatedBytes : 0};
}

// A line that the library refuses stops the command before anything is measured.
std::vector<Workload> requested_workloads(const Request& request, const Device& device) {
  std::vector<Workload> workloads = read_workloads(request.workloads);
  for (const std::string& name : request.only) {
    if (std::ranges::count(workloads, name, &Workload::name) == 0) {
      reject("--only names '{}', which {} does not list", name, request.workloads);
    }
  }
  std::erase_if(workloads, [&](const Workload& workload) {
    return !request.only.empty() && std::ranges::count(request.only, workload.name) == 0;
  });
  for (const Workload& workload : workloads) {
    try {
      plan_for(device, workload.problem);
    } catch (const std::exception& error) {
      fail("{}: {}: {}", request.workloads, workload.name, error.what());
    }
  }
  return workloads;
}

// All of "<loss>.<pass>.<dtype>.<variant>.<walk>.<version>" before the walk.
std::string_view up_to_walk(std::string_view sku) {
  return sku.substr(0, sku.rfind('.', sku.rfind('.') - 1));
}

// The chosen SKU comes first, whatever the filter.
std::vector<const char*> skus_to_time(const Request& request, const Device& device,
                                      const Case& problem) {
  std::vector<const char*> skus = candidates_for(device, problem);
  if (skus.empty()) fail("no kernel meets the preference");
  const std::string_view chosen = skus.front();
  std::erase_if(skus, [&](std::string_view sku) {
    return sku != chosen && (!request.all_skus || up_to_walk(sku) != up_to_walk(chosen) ||
                             sku.find(request.sku_filter) == std::string_view::npos);
  });
  return skus;
}

void measure_plan(const Request& request, const InputSets& inputs, SpotCheck& check, Case problem,
                  Measurement& measurement) {
  const BenchmarkDevice& bench = inputs.bench;
  if (!measurement.chosen) problem.preference.sku = measurement.sku;
  const Plan plan = plan_for(bench.device, problem);
  const lossrt_plan_info info = info_of(plan);
  measurement.sku = info.sku;
  measurement.origin = word_for(tables::kOriginWords, info.origin);
  measurement.workspace_bytes = info.workspace_bytes;
  const Buffer workspace(bench.device, info.workspace_bytes);
  check.require_correct(plan, workspace);
  const std::vector<Record> arguments = inputs.arguments(plan);
  measurement.time_us = inputs.time_us(
      replays(request), [&](int set) { inputs.run(plan, arguments[set], workspace); });
}

// The chosen plan, then the other candidates from the fastest, then the failures.
std::vector<Measurement> measure_pass(const Request& request, const InputSets& inputs,
                                      SpotCheck& check, const std::string& name, const Word& pass) {
  Case problem = in_pass(inputs.problem, pass.value);
  problem.preference = request.preference;
  Measurement blank;
  blank.name = name;
  blank.pass = pass.name;
  std::vector<const char*> skus;
  try {
    skus = skus_to_time(request, inputs.bench.device, problem);
  } catch (const std::runtime_error& error) {
    blank.error = error.what();
    return {blank};
  }
  blank.floor = measure_floor(inputs, pass.value, replays(request));

  std::vector<Measurement> measurements(skus.size(), blank);
  for (size_t i = 0; i < skus.size(); ++i) {
    measurements[i].sku = skus[i];
    measurements[i].chosen = i == 0;
    try {
      measure_plan(request, inputs, check, problem, measurements[i]);
    } catch (const std::runtime_error& error) {
      measurements[i].error = error.what();
    }
  }
  std::ranges::sort(measurements, {}, [](const Measurement& m) {
    return std::tuple(!m.chosen, !m.error.empty(), m.time_us);
  });
  int64_t rank = 0;
  std::erase_if(measurements, [&](const Measurement& m) {
    return !m.chosen && m.error.empty() && ++rank > request.top;
  });
  return measurements;
}

void bench_workloads(const Request& request) {
  if (request.workloads.empty()) reject("bench needs --workloads or --host-time");
  const Device device(request.device);
  const std::vector<Workload> workloads = requested_workloads(request, device);
  size_t arena_bytes = 0;
  size_t name_width = 4;
  for (const Workload& workload : workloads) {
    arena_bytes = std::max(arena_bytes, layout_of(device, workload).arena_bytes);
    name_width = std::max(name_width, workload.name.size());
  }
  if (request.in_step && !device.is_cuda()) reject("--in-step needs a GPU");
  BenchmarkDevice bench(device, arena_bytes);
  const auto products = request.in_step ? std::make_unique<StepProducts>(bench) : nullptr;
  if (!request.json) {
    print_device(device);
    print("{:<{}} {:<7} {:>9} {:>9} {:>6}  sku\n", "name", name_width, "pass", "time_us",
          "floor_us", "share");
  }

  std::vector<Measurement> all;
  int failures = 0;
  Progress progress("timing", workloads.size());
  for (const Workload& workload : workloads) {
    const InputSets inputs(bench, workload, layout_of(device, workload), products.get());
    SpotCheck check(inputs);
    for (const Word& pass : kBenchPasses) {
      if (request.pass.value_or(pass.value) != pass.value) continue;
      for (const Measurement& m : measure_pass(request, inputs, check, workload.name, pass)) {
        all.push_back(m);
        progress.clear();
        if (!request.json) print_row(m, name_width);
        if (m.error.empty()) continue;
        ++failures;
        print_to_stderr(formatted("{} {} {}: {}", m.name, m.pass, m.sku, m.error));
      }
    }
    progress.advance();
  }
  progress.clear();
  if (request.json) print_json(all);
  if (failures > 0) fail("{} measurements failed", failures);
}

}  // namespace

void bench_command(const Request& request) {
  if (!request.host_time) return bench_workloads(request);
  const HostTime times =
      measure_host_time(request.device, request.preference, request.quick ? 3 : 101);
  if (request.json) return print_json(times);
  print_table(times);
}

}  // namespace lossrt::tools
