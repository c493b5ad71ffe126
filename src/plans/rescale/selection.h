// Rescaling a gradient in place, in the form that plan.h asks for.
#pragma once

#include "host/in_place.h"
#include "plans/guarantee.h"
#include "plans/launches.h"
#include "plans/reduction.h"

namespace lossrt::plans::rescale {

class Selection {
 public:
  using Desc = lossrt_rescale_desc;
  using Args = lossrt_rescale_args;

  static Desc default_desc() { return {sizeof(Desc), LOSSRT_DTYPE_F32, LOSSRT_VALUE_TYPE_REAL}; }

  static Args planned_args() {
    Args args{};
    args.size = sizeof args;
    args.batches = args.rows = 1;
    return args;
  }

  Selection(const Desc& desc, const cuda::Properties& device) : desc_(desc), device_(device) {
    check_dtype(desc.dtype);
    check_enum("loss_type", desc.loss_type, LOSSRT_VALUE_TYPE_REAL, LOSSRT_VALUE_TYPE_INPUT);
  }

  const Desc& desc() const { return desc_; }
  static int32_t loss() { return LOSSRT_LOSS_NONE; }
  static int32_t pass() { return LOSSRT_PASS_BACKWARD; }
  static uint64_t workspace_bytes() { return 0; }
  static int cluster_blocks() { return 1; }
  static std::vector<KernelName> kernels() { return {{Role::kMain, "support", "rescale"}}; }
  static Specialisation specialisation() { return {"", "rescale"}; }

  std::string sku() const {
    return text("rescale.backward.{}.plain.{}.v1", dtype_name(desc_.dtype),
                device_.is_host() ? "host" : "flat");
  }

  lossrt_guarantee guarantee() const {
    lossrt_guarantee guarantee = base_guarantee(desc_.dtype);
    guarantee.batch_invariant = 1;
    return guarantee;
  }

  kernels::RescaleParams bind(const Args& args, Buffers* buffers) const {
    constexpr Layout::Names kNames{"gradient", "gradient_batch_stride", "gradient_row_stride"};
    check_range("batches", args.batches, 0);
    check_range("rows", args.rows, 0);
    check_range("columns", args.columns, 0);
    const Layout layout = Layout{args.batches,
                                 args.rows,
                                 args.columns,
                                 args.gradient_batch_stride,
                                 args.gradient_row_stride,
                                 element_bytes(desc_.dtype)}
                              .resolved(kNames);
    layout.check_distinct(kNames);
    if (buffers != nullptr) {
      const int real = element_bytes(real_dtype(desc_.dtype));
      const int upstream = element_bytes(loss_dtype(desc_));
      buffers->add("gradient", args.gradient, layout.bytes, layout.element_bytes,
                   Buffers::kRequired, Buffers::kWritten);
      buffers->add("upstream", args.upstream, upstream, upstream, Buffers::kRequired,
                   Buffers::kRead);
      buffers->add("gradient_scale", args.gradient_scale, real, real, Buffers::kOptional,
                   Buffers::kRead);
    }
    kernels::Region region{static_cast<kernels::u8*>(args.gradient),
                           layout.batches,
                           layout.lines,
                           layout.width,
                           layout.batch_stride,
                           layout.line_stride};
    // Without gaps it is one long row, however short the rows are.
    const int64_t elements = layout.bytes / layout.element_bytes;
    if (elements == 0 || elements == layout.batches * layout.lines * layout.width) {
      region = {region.data, 1, 1, elements, 0, 0};
    }
    return {region, args.upstream, args.gradient_scale, desc_.loss_type == LOSSRT_VALUE_TYPE_INPUT};
  }

  void launch(const kernels::RescaleParams& params, void* /*workspace*/, Launcher& launcher) const {
    cuda::LaunchShape shape = region_shape(params.gradient, device_);
    shape.blocks = std::max(shape.blocks, 1U);
    launcher.launch(Role::kMain, shape, &params);
  }

  void run_on_host(const kernels::RescaleParams& params) const {
    host::rescale(static_cast<kernels::Dtype>(desc_.dtype), params);
  }

 private:
  Desc desc_;
  cuda::Properties device_;
};

}  // namespace lossrt::plans::rescale
