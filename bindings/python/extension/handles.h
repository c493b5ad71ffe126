// Owners of the ABI's handles, and its statuses as exceptions.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "lossrt.h"

namespace lossrt::python {

struct Context {
  std::shared_ptr<lossrt_context_s> handle;
};

struct Plan {
  std::shared_ptr<lossrt_plan_s> handle;
};

// Calls the ABI without the GIL, since host runs, loading and compiling take long, and raises
// lossrt.Error if it fails.
template <class Function, class... Arguments>
void call(Function function, Arguments... arguments) {
  lossrt_status status = LOSSRT_STATUS_OK;
  {
    const nanobind::gil_scoped_release release;
    status = function(arguments...);
  }
  if (status == LOSSRT_STATUS_OK) return;
  // A message may quote text that was cut in the middle of a character.
  const nanobind::object message =
      nanobind::bytes(lossrt_last_error()).attr("decode")("utf-8", "replace");
  const nanobind::object type = nanobind::module_::import_("lossrt._error").attr("Error");
  PyErr_SetObject(type.ptr(), type(message, lossrt_status_name(status)).ptr());
  throw nanobind::python_error();
}

}  // namespace lossrt::python
