// The entry points of a loss, which differ only in its Selection.
#pragma once

#include <typeinfo>

#include "abi/boundary.h"
#include "plans/tune.h"

namespace lossrt::abi {

template <class Selection>
struct Entry {
  using Desc = typename Selection::Desc;
  using Args = typename Selection::Args;
  using Plan = plans::PlanOf<Selection>;

  static const Plan& plan_of(lossrt_plan handle) {
    const plans::Plan& plan = *required("plan", handle).plan;
    if (typeid(plan) != typeid(Plan)) {
      fail(LOSSRT_STATUS_WRONG_PLAN, "plan is {}, which belongs to another family of calls",
           plan.info().sku);
    }
    return static_cast<const Plan&>(plan);
  }

  static lossrt_status select(lossrt_context context, const Desc* desc,
                              const lossrt_preference* preference, lossrt_plan* plan) {
    return guarded([&] {
      lossrt_plan& out = required("plan", plan);
      out = new lossrt_plan_s{plans::select<Selection>(
          required("context", context).device, read("desc", desc), read_preference(preference))};
    });
  }

  static lossrt_status run(lossrt_plan plan, const Args* args, void* workspace,
                           size_t workspace_bytes, lossrt_stream stream) {
    return guarded(
        [&] { plan_of(plan).run(read("args", args), workspace, workspace_bytes, stream); });
  }

  static lossrt_status get_desc(lossrt_plan plan, Desc* desc) {
    return guarded([&] { write("desc", desc, plan_of(plan).desc()); });
  }

  static lossrt_status candidates(lossrt_context context, const Desc* desc,
                                  const lossrt_preference* preference, const char** skus,
                                  size_t capacity, size_t* count) {
    return guarded([&] {
      size_t& out = required("count", count);
      if (capacity != 0) required("skus", skus);
      const auto found = plans::candidates<Selection>(
          required("context", context).device, read("desc", desc), read_preference(preference));
      for (size_t i = 0; i < std::min(capacity, found.size()); ++i)
        skus[i] = plans::intern(found[i].sku());
      out = found.size();
    });
  }

  static lossrt_status tune(lossrt_context context, const Desc* desc,
                            const lossrt_preference* preference, const Args* args,
                            lossrt_stream stream, const char** sku) {
    return guarded([&] {
      const char*& out = required("sku", sku);
      out = plans::tune<Selection>(required("context", context).device, read("desc", desc),
                                   read_preference(preference), read("args", args), stream);
    });
  }
};

}  // namespace lossrt::abi

#define LOSSRT_DEFINE_INIT(loss)                                                         \
  void lossrt_##loss##_desc_init(lossrt_##loss##_desc* desc, size_t size) {              \
    lossrt::abi::initialise(desc, size, lossrt::plans::loss::Selection::default_desc()); \
  }                                                                                      \
  void lossrt_##loss##_args_init(lossrt_##loss##_args* args, size_t size) {              \
    lossrt::abi::initialise(args, size, lossrt::plans::loss::Selection::planned_args()); \
  }

#define LOSSRT_DEFINE_LOSS(loss)                                                                 \
  LOSSRT_DEFINE_INIT(loss)                                                                       \
  lossrt_status lossrt_##loss##_select(lossrt_context context, const lossrt_##loss##_desc* desc, \
                                       const lossrt_preference* preference, lossrt_plan* plan) { \
    return lossrt::abi::Entry<lossrt::plans::loss::Selection>::select(context, desc, preference, \
                                                                      plan);                     \
  }                                                                                              \
  lossrt_status lossrt_##loss##_run(lossrt_plan plan, const lossrt_##loss##_args* args,          \
                                    void* workspace, size_t workspace_bytes,                     \
                                    lossrt_stream stream) {                                      \
    return lossrt::abi::Entry<lossrt::plans::loss::Selection>::run(plan, args, workspace,        \
                                                                   workspace_bytes, stream);     \
  }                                                                                              \
  lossrt_status lossrt_##loss##_get_desc(lossrt_plan plan, lossrt_##loss##_desc* desc) {         \
    return lossrt::abi::Entry<lossrt::plans::loss::Selection>::get_desc(plan, desc);             \
  }                                                                                              \
  lossrt_status lossrt_##loss##_candidates(                                                      \
      lossrt_context context, const lossrt_##loss##_desc* desc,                                  \
      const lossrt_preference* preference, const char** skus, size_t capacity, size_t* count) {  \
    return lossrt::abi::Entry<lossrt::plans::loss::Selection>::candidates(                       \
        context, desc, preference, skus, capacity, count);                                       \
  }                                                                                              \
  lossrt_status lossrt_##loss##_tune(lossrt_context context, const lossrt_##loss##_desc* desc,   \
                                     const lossrt_preference* preference,                        \
                                     const lossrt_##loss##_args* args, lossrt_stream stream,     \
                                     const char** sku) {                                         \
    return lossrt::abi::Entry<lossrt::plans::loss::Selection>::tune(context, desc, preference,   \
                                                                    args, stream, sku);          \
  }
