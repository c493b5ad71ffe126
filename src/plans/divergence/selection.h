// One walk for one divergence, in the form that choose.h and plan.h ask for.
#pragma once

#include "kernels/divergence/params.h"
#include "lossrt.h"
#include "plans/buffers.h"
#include "plans/walks/schedule.h"

namespace lossrt::plans::divergence {

using Run = walks::Run<kernels::divergence::Params>;

class Selection {
 public:
  using Desc = lossrt_divergence_desc;
  using Args = lossrt_divergence_args;

  static Desc default_desc();
  static Args planned_args();

  static std::vector<walks::Walk> ranked(const Desc& desc, const cuda::Properties& device,
                                         const lossrt_preference& preference);
  static const char* declines(const Desc& desc, const cuda::Properties& device,
                              const lossrt_preference& preference, const walks::Walk& walk);
  static std::string name(const Desc& desc, const walks::Walk& walk);
  static bool is_sku(std::string_view sku);
  static const char* unrepeatable(const Args& args);

  Selection(const Desc& desc, const cuda::Properties& device, const walks::Walk& walk);

  const Desc& desc() const { return desc_; }
  int32_t loss() const { return desc_.loss; }
  int32_t pass() const { return desc_.pass; }
  std::string sku() const { return name(desc_, schedule_.walk()); }
  uint64_t workspace_bytes() const { return carver_.bytes(); }
  int cluster_blocks() const { return schedule_.walk().cluster_blocks(); }
  lossrt_guarantee guarantee() const;
  std::vector<KernelName> kernels() const;
  Specialisation specialisation() const;

  Run bind(const Args& args, Buffers* buffers) const;
  void launch(const Run& run, void* workspace, Launcher& launcher) const;
  void run_on_host(const Run& run) const;

 private:
  Desc desc_;
  WorkspaceCarver carver_;
  walks::Schedule schedule_;
};

}  // namespace lossrt::plans::divergence
