// Stands in for the embedded files, which the null driver never reads.
#include "cuda/embedded.h"

namespace lossrt::cuda {

std::string_view embedded_fatbin(std::string_view name) { return name; }
std::string_view embedded_source(std::string_view name) { return name; }

}  // namespace lossrt::cuda
