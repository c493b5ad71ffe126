// A SKU's name fixes the order of its sums, so its bits on fixed inputs are kept and compared.
#include <cmath>
#include <fstream>
#include <set>
#include <sstream>

#include "../../src/hash.h"
#include "fixture.h"
#include "skus/sample.h"

namespace lossrt::test {
namespace {

// The host and the simulator take these functions from the C library, whose last bits may differ.
uint64_t hash_of_c_library() {
  Hash hash;
  for (int i = 1; i <= 100'000; ++i) {
    const double x = i * 1.000'003e-4;
    const auto narrow = static_cast<float>(x);
    hash.add_bytes_of(std::array{std::exp2(-x), std::log2(x), std::log1p(x), std::tanh(x)});
    hash.add_bytes_of(std::array{std::exp2(-narrow), std::log2(narrow)});
  }
  return hash.value();
}

// Those of the release, and any that has joined them since: as a candidate for one of their
// problems, or as another loss of the same family.
std::set<std::string> all_skus(const Device& device) {
  std::set<std::string> skus;
  for (const std::string& sku : released_skus(device.info().architecture, 16)) {
    // It cannot be pinned, and its successor's name depends on the CPU.
    if (sku.starts_with("rescale")) {
      skus.insert(sku);
      continue;
    }
    skus.emplace(info_of(Sample(sku).select(device.context())).sku);
    if (sku.find("bf16.real_logits") != std::string::npos && runs_sm_90_code(device)) {
      skus.insert(with_variant(sku, "hopper"));
      if (walk_of(sku).slices > 1) skus.insert(with_variant(sku, "hopper_by_classes"));
    }
    if (sku.starts_with("linear") && sku.find(".fused.") != std::string::npos) {
      for (const char* loss : {"linear_forward_kl", "linear_reverse_kl", "linear_jensen_shannon"}) {
        skus.insert(loss + sku.substr(sku.find('.')));
      }
    }
    if (sku.starts_with("linear")) continue;  // its candidates may have any sizes
    if (sku.starts_with("mse.") && walk_of(sku).name.find("prefetch") == std::string::npos) {
      const std::string pass_and_dtype = sku.substr(3, sku.find(".plain") - 3);
      for (const char* loss :
           {"multi_margin", "cosine_embedding", "triplet_margin", "multilabel_margin"}) {
        skus.insert(loss + pass_and_dtype +
                    (device.is_cuda() ? ".plain.teams.v1" : ".plain.host.v2"));
      }
      skus.insert("ctc" + pass_and_dtype +
                  (device.is_cuda() ? ".plain.lattice.v1" : ".plain.host.v1"));
      skus.insert("cross_entropy" + pass_and_dtype +
                  (device.is_cuda() ? ".nll.gather.v1" : ".nll.host.v1"));
    }
    for (const tables::Word& loss : tables::kLossWords) {
      const std::string other = loss.name + sku.substr(sku.find('.'));
      const bool stands_for_family = (sku.starts_with("mse.") && loss.value / 100 == 1) ||
                                     (sku.starts_with("forward_kl.") && loss.value / 100 == 2);
      if (other != sku && !stands_for_family) continue;
      const EntryPoints calls = Sample(other).calls;
      const auto candidates = calls.candidates(device.context(), calls.descriptor, nullptr);
      skus.insert(candidates.begin(), candidates.end());
      if (loss.value / 100 == 2 && walk_of(sku).name == "wide_t32_c1")
        skus.insert(with_variant(other, "general"));
    }
  }
  return skus;
}

std::string lines_for(const Device& device) {
  std::ostringstream lines;
  for (const std::string& sku : all_skus(device)) {
    const Sample sample(sku);
    const uint64_t hash = sample.run(device, sample.select(device.context()));
    lines << sku << ' ' << std::hex << (hash >> 32) << '\n';
  }
  return lines.str();
}

using SkuBits = OnDevice;
LOSSRT_TEST_ON(SkuBits, "host", "cuda");

// LOSSRT_TEST_RECORD names a folder to write the hashes to instead, which serves a real GPU too.
TEST_P(SkuBits, AreThoseRecordedUnderItsName) {
  const std::string file = GetParam() + "_bits.txt";
  const std::string heading =
      "# Recorded by bits_test.cpp, with the C library " + std::to_string(hash_of_c_library());
  if (const char* folder = std::getenv("LOSSRT_TEST_RECORD")) {
    ASSERT_TRUE(std::ofstream(folder + ("/" + file)) << heading << '\n' << lines_for(device()));
    return;
  }
  if (on_real_gpu()) GTEST_SKIP() << "a real GPU's bits depend on its model and on cuBLASLt";
  const std::string_view recorded = embedded_sku_file(file);
  if (!recorded.starts_with(heading)) GTEST_SKIP() << "this C library rounds differently";
  std::istringstream lines(lines_for(device()));
  for (std::string line; std::getline(lines, line);) {
    EXPECT_NE(recorded.find('\n' + line + '\n'), std::string::npos)
        << line << " is not recorded. Other bits need a new version of the SKU.";
  }
}

}  // namespace
}  // namespace lossrt::test
