// Formats measurements.
#include "bench/report.h"

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "text.h"

namespace lossrt::tools {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double time) { return std::round(time * 1000) / 1000; }

void dump(const Json& json) {
  print("{}\n", json.dump(1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace));
}

}  // namespace

void print_heading(size_t name_width) {
  print("{:<{}} {:<7} {:>9} {:>9} {:>6}  sku\n", "name", name_width, "pass", "time_us", "floor_us",
        "share");
}

void print_row(const Measurement& measurement, size_t name_width) {
  const Measurement& m = measurement;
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
    Json line;
    line["name"] = m.name;
    line["pass"] = m.pass;
    line["sku"] = m.sku;
    line["chosen"] = m.chosen;
    line["origin"] = m.origin;
    line["workspace_bytes"] = m.workspace_bytes;
    line["bytes_read"] = m.floor.bytes_read;
    line["bytes_written"] = m.floor.bytes_written;
    line["floor_us"] = rounded(m.floor.time_us);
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
    Json line;
    line["name"] = c.name;
    line["launches"] = c.launches;
    line["run_us"] = rounded(c.run_us);
    line["bare_launches_us"] = rounded(c.bare_launches_us);
    line["select_us"] = rounded(c.select_us);
    json["cases"].push_back(line);
  }
  dump(json);
}

}  // namespace lossrt::tools
