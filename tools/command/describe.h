// Devices and plans as text.
#pragma once

#include <string_view>

#include "device/device.h"

namespace lossrt::tools {

// A label and its value, in two columns. The value may have several lines.
void print_field(std::string_view label, std::string_view value);
void print_device(const Device& device);
void print_plan(const Plan& plan);

}  // namespace lossrt::tools
