// Binds the calls that share one descriptor type.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <string>
#include <vector>

#include "handles.h"
#include "structs.h"

namespace lossrt::python {

template <class Args>
using Run = lossrt_status (*)(lossrt_plan, const Args*, void*, size_t, lossrt_stream);

// A run with all its arguments settled but the addresses, so that repeating it costs little.
template <class Args>
struct PreparedRun {
  void run(uintptr_t stream, uintptr_t workspace, const nanobind::list& addresses) const {
    if (addresses.size() != offsets.size()) throw nanobind::value_error("wrong address count");
    Args filled = args;
    for (size_t i = 0; i < offsets.size(); ++i) {
      const auto address = nanobind::cast<uintptr_t>(addresses[i]);
      std::memcpy(reinterpret_cast<std::byte*>(&filled) + offsets[i], &address, sizeof address);
    }
    call(function, plan.handle.get(), &filled, reinterpret_cast<void*>(workspace), workspace_bytes,
         reinterpret_cast<lossrt_stream>(stream));
  }

  Run<Args> function;
  Plan plan;
  Args args;
  size_t workspace_bytes;
  std::vector<size_t> offsets;
};

// Adds the submodule `name`, with `select` and `prepare`.
template <class Desc, class Args, class Select>
nanobind::module_ bind_family(nanobind::module_& parent, const char* name, Select select,
                              Run<Args> run) {
  namespace nb = nanobind;
  nb::module_ family = parent.def_submodule(name);
  nb::class_<PreparedRun<Args>>(family, "PreparedRun").def("run", &PreparedRun<Args>::run);

  family.def("select", [select](const Context& context, const nb::dict& desc_fields,
                                const nb::dict& preference_fields) {
    const auto desc = from_dict<Desc>(desc_fields);
    const auto preference = from_dict<lossrt_preference>(preference_fields);
    lossrt_plan plan = nullptr;
    call(select, context.handle.get(), &desc, &preference, &plan);
    return Plan{{plan, lossrt_plan_destroy}};
  });

  family.def("prepare", [run](const Plan& plan, const nb::dict& values,
                              const std::vector<std::string>& buffers, size_t workspace_bytes) {
    PreparedRun<Args> prepared{run, plan, from_dict<Args>(values), workspace_bytes, {}};
    for (const std::string& buffer : buffers) {
      const Field& field = find_field(Members<Args>::kFields, buffer);
      if (field.kind != Kind::kAddress) throw nb::value_error((buffer + " is no buffer").c_str());
      prepared.offsets.push_back(field.offset);
    }
    return prepared;
  });
  return family;
}

// The same, with `candidates` and `tune`.
template <class Desc, class Args, class Select, class Candidates, class Tune>
void bind_loss(nanobind::module_& parent, const char* name, Select select, Run<Args> run,
               Candidates candidates, Tune tune) {
  namespace nb = nanobind;
  nb::module_ family = bind_family<Desc, Args>(parent, name, select, run);

  family.def("candidates", [candidates](const Context& context, const nb::dict& desc_fields,
                                        const nb::dict& preference_fields) {
    const auto desc = from_dict<Desc>(desc_fields);
    const auto preference = from_dict<lossrt_preference>(preference_fields);
    size_t count = 0;
    call(candidates, context.handle.get(), &desc, &preference, nullptr, count, &count);
    std::vector<const char*> skus(count);
    call(candidates, context.handle.get(), &desc, &preference, skus.data(), count, &count);
    return std::vector<std::string>(skus.begin(), skus.end());
  });

  family.def("tune", [tune](const Context& context, const nb::dict& desc_fields,
                            const nb::dict& preference_fields, const nb::dict& args_fields,
                            uintptr_t stream) {
    const auto desc = from_dict<Desc>(desc_fields);
    const auto preference = from_dict<lossrt_preference>(preference_fields);
    const auto args = from_dict<Args>(args_fields);
    const char* sku = nullptr;
    call(tune, context.handle.get(), &desc, &preference, &args,
         reinterpret_cast<lossrt_stream>(stream), &sku);
    return sku;
  });
}

}  // namespace lossrt::python
