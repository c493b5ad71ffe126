// How a plan names its kernels and hands over its launches, and the launches that losses share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cuda/gpu.h"
#include "kernels/finish.h"
#include "kernels/in_place.h"
#include "lossrt.h"

namespace lossrt::plans {

using kernels::ceil_div;
using kernels::round_up;

// What a kernel does in a plan.
enum class Role : uint8_t {
  kMain,
  kSpecialised,  // kMain, compiled for the descriptor's exact class count if that was possible
  kCount,
  kSkipped,
  kUpstream,
  kTotal,
  kFinish,
  kZero,
};
constexpr size_t kRoles = static_cast<size_t>(Role::kZero) + 1;

// The entry point `family_dtype_variant` of the module `family_dtype`.
struct KernelName {
  Role role;
  std::string_view family;
  std::string_view variant;
};

inline constexpr KernelName kCountKernel{Role::kCount, "support", "count"};
inline constexpr KernelName kSkippedKernel{Role::kSkipped, "support", "skipped"};
inline constexpr KernelName kFinishKernel{Role::kFinish, "support", "finish"};
inline constexpr KernelName kZeroKernel{Role::kZero, "support", "zero"};

// What NVRTC can make instead of the main kernel: its module under these definitions.
struct Specialisation {
  std::string definitions;  // empty if only a missing cubin makes compiling worthwhile
  std::string_view variant;
};

// Where a run's launches go: to a stream, or into a description if there is one.
struct Outlet {
  lossrt_stream stream = nullptr;
  std::string* description = nullptr;
};

// Takes a run's launches in order.
class Launcher {
 public:
  virtual void launch(Role role, const cuda::LaunchShape& shape, const void* params) = 0;

 protected:
  ~Launcher() = default;
};

constexpr uint64_t kWorkspaceAlignment = 16;

// Part of a workspace.
struct Extent {
  int64_t offset = 0;
  int64_t count = 0;

  template <class T>
  T* in(void* workspace) const {
    // Describing a plan has no workspace.
    if (count == 0 || workspace == nullptr) return nullptr;
    return reinterpret_cast<T*>(static_cast<char*>(workspace) + offset);
  }
};

// Sizes a workspace by carving it, so that the two cannot disagree.
class WorkspaceCarver {
 public:
  explicit WorkspaceCarver(int64_t alignment = kWorkspaceAlignment) : alignment_(alignment) {}

  Extent take(int64_t count, int64_t element_bytes) {
    const Extent extent{bytes_, count};
    bytes_ += round_up(count * element_bytes, alignment_);
    return extent;
  }

  uint64_t bytes() const { return bytes_; }

 private:
  int64_t alignment_;
  int64_t bytes_ = 0;
};

// The blocks' totals in the workspace, and the one or two launches that add them up.
class Summation {
 public:
  Summation() = default;
  Summation(WorkspaceCarver& carver, int64_t most_totals);

  kernels::Total* totals(void* workspace) const { return totals_.in<kernels::Total>(workspace); }
  void launch(Launcher& launcher, void* workspace, int64_t totals,
              const kernels::ScalarOutput& output) const;

 private:
  Extent totals_;
  Extent second_level_;
};

cuda::LaunchShape region_shape(const kernels::Region& region, const cuda::Properties& device);

// Launches nothing for an empty region.
void launch_zero(Launcher& launcher, const kernels::Region& region, const cuda::Properties& device);

}  // namespace lossrt::plans
