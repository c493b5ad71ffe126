// A pointwise loss on one device, in the form that choose.h and plan.h ask for.
#pragma once

#include <vector>

#include "plans/launches.h"
#include "plans/pointwise/problem.h"

namespace lossrt::plans::pointwise {

class Selection {
 public:
  using Desc = lossrt_pointwise_desc;
  using Args = lossrt_pointwise_args;

  struct Choice {
    std::string_view walk;
    bool prefetch = false;
  };

  static Desc default_desc();
  static Args planned_args();

  static std::vector<Choice> ranked(const Desc& desc, const cuda::Properties& device,
                                    const lossrt_preference& preference);
  static const char* declines(const Desc&, const cuda::Properties&, const lossrt_preference&,
                              Choice) {
    return nullptr;
  }
  static std::string name(const Desc& desc, Choice choice);
  static bool is_sku(std::string_view sku);
  static const char* unrepeatable(const Args& args);

  Selection(const Desc& desc, const cuda::Properties& device, Choice choice);

  const Desc& desc() const { return desc_; }
  int32_t loss() const { return desc_.loss; }
  int32_t pass() const { return desc_.pass; }
  std::string sku() const { return name(desc_, choice_); }
  uint64_t workspace_bytes() const { return workspace_bytes_; }
  static int cluster_blocks() { return 1; }
  lossrt_guarantee guarantee() const;
  std::vector<KernelName> kernels() const;
  Specialisation specialisation() const;

  Run bind(const Args& args, Buffers* buffers) const;
  void launch(const Run& run, void* workspace, Launcher& launcher) const;
  void run_on_host(const Run& run) const;

 private:
  int64_t blocks_for(int64_t units) const;

  Desc desc_;
  cuda::Properties device_;
  Choice choice_;
  Summation summation_;
  uint64_t workspace_bytes_ = 0;
};

}  // namespace lossrt::plans::pointwise
