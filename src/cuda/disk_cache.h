// The on-disk cache of compiled kernels. It is disposable: any failure just means a miss.
#pragma once

#include <string>
#include <string_view>

namespace lossrt::cuda {

// Empty if the entry is absent, damaged, or was stored under another key.
std::string read_cached(std::string_view key);

// Atomic, so concurrent readers and writers see a whole entry or none.
void write_cached(std::string_view key, std::string_view value);

}  // namespace lossrt::cuda
