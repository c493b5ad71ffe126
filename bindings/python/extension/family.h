// The ABI's handles, and each family's calls in one form, with exceptions for statuses.
#pragma once

#include <memory>
#include <vector>

#include "fields.h"

namespace lossrt::python {

// Raises lossrt.Error.
inline void require_ok(lossrt_status status) {
  if (status == LOSSRT_STATUS_OK) return;
  // A message may quote text that was cut in the middle of a character.
  const nb::object message = nb::bytes(lossrt_last_error()).attr("decode")("utf-8", "replace");
  const nb::object type = nb::module_::import_("lossrt._error").attr("Error");
  PyErr_SetObject(type.ptr(), type(message, lossrt_status_name(status)).ptr());
  throw nb::python_error();
}

// Calls the ABI without the GIL, since host runs, loading and compiling take long.
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  require_ok([&] {
    const nb::gil_scoped_release release;
    return function(arguments...);
  }());
}

struct Context {
  template <class Create, class... Arguments>
  static Context from(Create create, Arguments... arguments) {
    lossrt_context context = nullptr;
    call(create, arguments..., &context);
    return {{context, lossrt_context_destroy}};
  }

  std::shared_ptr<lossrt_context_s> handle;
};

struct Plan {
  // For a run with these arguments, or as planned if they are null.
  std::vector<lossrt_operand> operands(const void* args) const {
    size_t count = 0;
    require_ok(lossrt_plan_get_operands(handle.get(), args, nullptr, 0, &count));
    std::vector<lossrt_operand> all(count);
    for (lossrt_operand& each : all) lossrt_operand_init(&each, sizeof each);
    require_ok(lossrt_plan_get_operands(handle.get(), args, all.data(), count, &count));
    return all;
  }

  std::shared_ptr<lossrt_plan_s> handle;
};

struct Family {
  template <class Desc>
  static Family of() {
    using Calls = tables::Family<Desc>;
    using Args = typename Calls::Args;
    // Rescaling has no choice of kernels, and so takes neither a preference nor a workspace.
    constexpr bool kHasChoice = requires { Calls::kTune; };
    const auto select = [](const Context& context, Struct desc, Struct preference) {
      lossrt_plan plan = nullptr;
      if constexpr (kHasChoice) {
        call(Calls::kSelect, context.handle.get(), desc.as<Desc>(),
             preference.as<lossrt_preference>(), &plan);
      } else {
        call(Calls::kSelect, context.handle.get(), desc.as<Desc>(), &plan);
      }
      return Plan{{plan, lossrt_plan_destroy}};
    };
    const auto run = [](const Plan& plan, Struct args, uintptr_t workspace, size_t workspace_bytes,
                        uintptr_t stream) {
      if constexpr (kHasChoice) {
        call(Calls::kRun, plan.handle.get(), args.as<Args>(), reinterpret_cast<void*>(workspace),
             workspace_bytes, reinterpret_cast<lossrt_stream>(stream));
      } else {
        call(Calls::kRun, plan.handle.get(), args.as<Args>(),
             reinterpret_cast<lossrt_stream>(stream));
      }
    };
    return {Calls::kName, Struct::of<Desc>(), Struct::of<Args>(), select, run};
  }

  const char* name;
  Struct desc;
  Struct args;
  Plan (*select)(const Context& context, Struct desc, Struct preference);
  void (*run)(const Plan& plan, Struct args, uintptr_t workspace, size_t workspace_bytes,
              uintptr_t stream);
};

}  // namespace lossrt::python
