// A plan: a selection, with its kernels loaded on a device.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "error.h"
#include "hash.h"
#include "plans/buffers.h"
#include "plans/choose.h"
#include "plans/launches.h"

namespace lossrt::plans {

// Null stands for the host.
using Device = std::shared_ptr<const cuda::Gpu>;

inline cuda::Properties properties_of(const Device& device) {
  return device ? device->properties() : cuda::Properties{};
}

// A copy of the name that lives as long as the process.
const char* intern(const std::string& name);

// What does not depend on the loss.
class Plan {
 public:
  virtual ~Plan() = default;

  const lossrt_plan_info& info() const { return info_; }
  const lossrt_guarantee& guarantee() const { return guarantee_; }
  const char* description() const;
  int cluster_blocks() const { return cluster_blocks_; }

 protected:
  Plan(Device device, const lossrt_plan_info& info, const lossrt_guarantee& guarantee)
      : device_(std::move(device)), info_(info), guarantee_(guarantee) {}

  void load(const std::vector<KernelName>& kernels, int cluster_blocks);
  void specialise(const KernelName& main, const Specialisation& specialisation);
  void set_fingerprint(Hash of_descriptor);
  void add_workspace(Buffers& buffers, void* workspace, size_t bytes) const;

  // Launches the plan's kernels, or describes their launches.
  class OutletLauncher final : public Launcher {
   public:
    OutletLauncher(const Plan& plan, const Outlet& outlet) : plan_(plan), outlet_(outlet) {
      if (outlet.description == nullptr) {
        current_.emplace(
            plan.device_->context_for(static_cast<CUstream>(outlet.stream), plan.cluster_blocks_));
      }
    }
    void launch(Role role, const cuda::LaunchShape& shape, const void* params) override;

   private:
    const Plan& plan_;
    Outlet outlet_;
    std::optional<cuda::ScopedContext> current_;
  };

  bool on_host() const { return device_ == nullptr; }

  template <class Selection>
  static lossrt_plan_info info_of(const Selection& selection) {
    lossrt_plan_info info{};
    info.size = sizeof info;
    info.sku = intern(selection.sku());
    info.workspace_bytes = selection.workspace_bytes();
    info.workspace_alignment = kWorkspaceAlignment;
    info.loss = selection.loss();
    info.pass = selection.pass();
    info.dtype = selection.desc().dtype;
    if constexpr (requires { selection.exchange_bytes(); }) {
      info.exchanges = selection.exchanges();
      info.exchange_bytes = selection.exchange_bytes();
    }
    return info;
  }

 private:
  // Of a run at the descriptor's extents. Only a sharded plan has more than step 0.
  virtual void describe(int64_t step, std::string& description) const = 0;

  Device device_;
  lossrt_plan_info info_;
  lossrt_guarantee guarantee_;
  int cluster_blocks_ = 1;  // the most in any launch
  std::array<CUfunction, kRoles> functions_{};
  std::array<std::string, kRoles> kernel_names_;
  // Formatted on first request, which keeps `select` quick.
  mutable std::once_flag described_;
  mutable std::string description_;
};

template <class Selection>
class PlanOf final : public Plan {
 public:
  using Desc = typename Selection::Desc;
  using Args = typename Selection::Args;

  PlanOf(const Device& device, Selection selection, bool allow_compile)
      : Plan(device, info_of(selection), selection.guarantee()), selection_(std::move(selection)) {
    if (!on_host()) {
      const std::vector<KernelName> kernels = selection_.kernels();
      load(kernels, selection_.cluster_blocks());
      if (allow_compile) specialise(kernels.front(), selection_.specialisation());
    }
    set_fingerprint(Hash().add_bytes_of(desc()));
  }

  const Desc& desc() const { return selection_.desc(); }

  // Every check comes before the first write or launch.
  void run(const Args& args, void* workspace, size_t workspace_bytes, lossrt_stream stream) const {
    Buffers buffers;
    const auto bound = selection_.bind(args, &buffers);
    add_workspace(buffers, workspace, workspace_bytes);
    buffers.check_overlaps();
    execute(bound, workspace, {stream});
  }

  // As a part of another plan, which has checked the buffers. It has no workspace to give.
  void issue(const Args& args, const Outlet& outlet) const {
    execute(selection_.bind(args, nullptr), nullptr, outlet);
  }

 private:
  void execute(const auto& bound, void* workspace, const Outlet& outlet) const {
    if (on_host()) {
      selection_.run_on_host(bound);
    } else {
      OutletLauncher launcher(*this, outlet);
      selection_.launch(bound, workspace, launcher);
    }
  }

  void describe([[maybe_unused]] int64_t step, std::string& description) const override {
    Args args = selection_.planned_args();
    if constexpr (requires { args.step; }) args.step = step;
    issue(args, {nullptr, &description});
  }

  Selection selection_;
};

template <class Selection>
std::unique_ptr<PlanOf<Selection>> select(const Device& device,
                                          const typename Selection::Desc& desc,
                                          const lossrt_preference& preference) {
  std::unique_ptr<PlanOf<Selection>> plan;
  for_each_candidate<Selection>(desc, properties_of(device), preference, logging(),
                                [&](Selection selection) {
                                  plan = std::make_unique<PlanOf<Selection>>(
                                      device, std::move(selection), preference.allow_compile != 0);
                                  return false;
                                });
  return plan;
}

template <class Selection>
std::vector<Selection> candidates(const Device& device, const typename Selection::Desc& desc,
                                  const lossrt_preference& preference) {
  std::vector<Selection> found;
  for_each_candidate<Selection>(desc, properties_of(device), preference, false,
                                [&](Selection selection) {
                                  found.push_back(std::move(selection));
                                  return true;
                                });
  return found;
}

}  // namespace lossrt::plans
