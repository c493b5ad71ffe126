// The cache of compiled kernels never gives one key's entry for another.
#include "cuda/disk_cache.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "hash.h"

namespace lossrt::cuda {
namespace {

TEST(DiskCache, AKeyWithTheSameHashMisses) {
  constexpr std::string_view kKey = "8yn0iYCKYHlIj4-BwPqk";
  constexpr std::string_view kRival = "GReLUrM4wMqfg9yzV3KQ";
  ASSERT_EQ(Hash().add(kKey).value(), Hash().add(kRival).value());
  std::string folder = testing::TempDir() + "lossrt-cache-XXXXXX";
  setenv("LOSSRT_CACHE_DIR", mkdtemp(folder.data()), 1);
  write_cached(kKey, "one kernel");
  EXPECT_EQ(read_cached(kKey), "one kernel");
  EXPECT_EQ(read_cached(kRival), "");
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace lossrt::cuda
