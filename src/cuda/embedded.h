// The files that the build embeds in the library. An unknown name gives an empty view.
#pragma once

#include <string_view>

namespace lossrt::cuda {

std::string_view embedded_fatbin(std::string_view name);  // such as "linear_bf16.fatbin"
std::string_view embedded_source(std::string_view name);  // such as "kernels/totals.h"

}  // namespace lossrt::cuda
