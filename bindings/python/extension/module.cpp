// lossrt._core: the C ABI with dicts for structs and integers for addresses. See _core.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "family.h"

namespace lossrt::python {
namespace {

namespace nb = nanobind;

template <class Create, class... Arguments>
Context create_context(Create create, Arguments... arguments) {
  lossrt_context context = nullptr;
  call(create, arguments..., &context);
  return {{context, lossrt_context_destroy}};
}

template <class Struct, class Owner>
auto query(lossrt_status (*get)(decltype(Owner::handle.get()), Struct*)) {
  return [get](const Owner& owner) {
    auto result = from_dict<Struct>();
    call(get, owner.handle.get(), &result);
    return to_dict(result);
  };
}

void bind_contexts(nb::module_& core) {
  core.def("device_count", [] {
    int32_t count = 0;
    call(lossrt_device_count, &count);
    return count;
  });
  nb::class_<Context>(core, "Context")
      .def_static("host", [] { return create_context(lossrt_context_create_host); })
      .def_static("cuda",
                  [](int32_t device) { return create_context(lossrt_context_create_cuda, device); })
      .def_static("from_stream",
                  [](uintptr_t stream) {
                    return create_context(lossrt_context_create_from_stream,
                                          reinterpret_cast<lossrt_stream>(stream));
                  })
      .def_static("from_cuda_context",
                  [](uintptr_t context) {
                    return create_context(lossrt_context_create_from_cuda_context,
                                          reinterpret_cast<void*>(context));
                  })
      .def("info", query<lossrt_context_info, Context>(lossrt_context_get_info));
}

void bind_plans(nb::module_& core) {
  nb::class_<Plan>(core, "Plan")
      .def("info", query<lossrt_plan_info, Plan>(lossrt_plan_get_info))
      .def("guarantee", query<lossrt_guarantee, Plan>(lossrt_plan_get_guarantee))
      .def("describe", [](const Plan& plan) {
        const char* text = nullptr;
        call(lossrt_plan_describe, plan.handle.get(), &text);
        return text;
      });
}

void bind_families(nb::module_& core) {
#define LOSSRT_BIND_LOSS(name)                                                              \
  bind_loss<lossrt_##name##_desc, lossrt_##name##_args>(                                    \
      core, #name, lossrt_##name##_select, lossrt_##name##_run, lossrt_##name##_candidates, \
      lossrt_##name##_tune)
  LOSSRT_BIND_LOSS(cross_entropy);
  LOSSRT_BIND_LOSS(linear_cross_entropy);
  LOSSRT_BIND_LOSS(pointwise);
  LOSSRT_BIND_LOSS(divergence);
#undef LOSSRT_BIND_LOSS

  bind_family<lossrt_rescale_desc, lossrt_rescale_args>(
      core, "rescale",
      [](lossrt_context context, const lossrt_rescale_desc* desc, const lossrt_preference*,
         lossrt_plan* plan) { return lossrt_rescale_select(context, desc, plan); },
      [](lossrt_plan plan, const lossrt_rescale_args* args, void*, size_t, lossrt_stream stream) {
        return lossrt_rescale_run(plan, args, stream);
      });
}

// The first item owns the memory.
template <class Array>
nb::object unpack_capsule(nb::handle capsule) {
  Array array;
  if (!nb::try_cast(capsule, array, /*convert=*/false)) return nb::none();
  const nb::dlpack::dtype dtype = array.dtype();
  const std::vector shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  const std::vector strides(array.stride_ptr(), array.stride_ptr() + array.ndim());
  const nb::capsule owner(new Array(array),
                          [](void* held) noexcept { delete static_cast<Array*>(held); });
  return nb::make_tuple(owner, reinterpret_cast<uintptr_t>(array.data()),
                        nb::make_tuple(dtype.code, dtype.bits, dtype.lanes), shape, strides);
}

nb::object unpack_dlpack(nb::handle capsule, bool written) {
  return written ? unpack_capsule<nb::ndarray<>>(capsule)
                 : unpack_capsule<nb::ndarray<nb::ro>>(capsule);
}

}  // namespace
}  // namespace lossrt::python

NB_MODULE(_core, core) {
  // Cached plans may outlive the interpreter's last collection, as PyTorch's operators do.
  nanobind::set_leak_warnings(false);
  core.def("version", lossrt_version);
  core.def("unpack_dlpack", lossrt::python::unpack_dlpack);
  lossrt::python::bind_contexts(core);
  lossrt::python::bind_plans(core);
  lossrt::python::bind_families(core);
}
