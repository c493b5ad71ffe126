// Recognises the usual call, and repeats its last launch where the tensors are alike.
#include "shortcut.h"

#include <nanobind/ndarray.h>

#include <bit>

#include "tensor.h"

namespace lossrt::python {

// The start of DLPack's table of C functions, which PyTorch has from 2.10 on.
struct ExchangeApi {
  uint32_t major_version, minor_version;
  std::array<const void*, 4> unused;
  int (*describe)(void* tensor, nb::dlpack::dltensor* description);
};

namespace {

bool is_true(const nb::object& value) { return value.ptr() == Py_True; }

bool is_plain_value(PyObject* value) {
  return PyFloat_CheckExact(value) || PyUnicode_CheckExact(value) || PyBool_Check(value) ||
         PyLong_CheckExact(value);
}

bool hold_the_same_objects(const nb::dict& one, const nb::dict& other) {
  if (one.size() != other.size()) return false;
  auto others = other.begin();
  for (const auto& [name, value] : one) {
    if (!name.is((*others).first) || !value.is((*others).second)) return false;
    ++others;
  }
  return true;
}

}  // namespace

Shortcut::Shortcut(Launcher& launcher, nb::object for_owner, nb::object record,
                   nb::handle framework)
    : owner(std::move(for_owner)),
      launcher_(launcher),
      record_(std::move(record)),
      is_grad_enabled_(framework.attr("torch").attr("is_grad_enabled")),
      has_storage_(framework.attr("torch").attr("_C").attr("_has_storage")),
      forward_ad_(framework.attr("torch").attr("autograd").attr("forward_ad")),
      plain_types_(framework.attr("PLAIN_TYPES")),
      observers_(framework.attr("OBSERVERS")),
      overwritten_(nb::cast<nb::dict>(framework.attr("_overwriting").attr("records"))) {
  const nb::object table = nb::getattr(plain_types_[0], "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(table.ptr(), "dlpack_exchange_api")) {
    const auto* api =
        static_cast<const ExchangeApi*>(PyCapsule_GetPointer(table.ptr(), "dlpack_exchange_api"));
    if (api->major_version == 1 && api->describe != nullptr) exchange_ = api;
  }
}

bool Shortcut::is_quiet() const {
  for (const nb::handle observer : observers_) {
    if (nb::bool_(observer())) return false;
  }
  return overwritten_.empty();
}

bool Shortcut::is_plain(nb::handle tensor) const {
  for (const nb::handle type : plain_types_) {
    if (tensor.type().is(type)) return true;
  }
  return false;
}

// Appends all that a launch depends on, and gives the address; or 0 if the launcher must look.
uintptr_t Shortcut::sign(nb::handle tensor, std::vector<int64_t>& signature) const {
  nb::dlpack::dltensor view;
  if (exchange_ == nullptr || !is_plain(tensor) || exchange_->describe(tensor.ptr(), &view) != 0) {
    PyErr_Clear();
    return 0;
  }
  signature.insert(signature.end(), {std::bit_cast<int64_t>(view.device),
                                     std::bit_cast<int32_t>(view.dtype), view.ndim});
  const auto first = nb::cast<int64_t>(tensor.attr(LOSSRT_NAME(storage_offset))());
  int64_t last = first;
  for (int32_t axis = 0; axis < view.ndim; ++axis) {
    signature.insert(signature.end(), {view.shape[axis], view.strides[axis]});
    last += (view.shape[axis] - 1) * view.strides[axis];
  }
  const uintptr_t address = reinterpret_cast<uintptr_t>(view.data) + view.byte_offset;
  const int64_t bytes = std::max(view.dtype.bits / 8, 1);
  const bool is_readable = address > static_cast<uintptr_t>(first * bytes) &&
                           address % bytes == 0 && storage_bytes_of(tensor) >= (last + 1) * bytes &&
                           !is_true(tensor.attr(LOSSRT_NAME(is_neg))());
  return is_readable ? address : 0;
}

nb::object Shortcut::apply(const nb::dict& options, const nb::dict& operands) {
  if (!is_quiet() || nb::cast<int>(forward_ad_.attr(LOSSRT_NAME(_current_level))) >= 0) {
    return nb::none();
  }
  nb::object call = last_call_;
  const UsualCall* last = call ? nb::inst_ptr<UsualCall>(call) : nullptr;
  bool is_like_last = last != nullptr && hold_the_same_objects(options, last->options);

  nb::list arguments;
  bool needs_gradient = false;
  for (const auto& [name, tensor] : operands) {
    if (tensor.is_none()) continue;
    if (!is_plain(tensor)) return nb::none();
    const size_t position = arguments.size();
    const bool is_variable = is_true(tensor.attr(LOSSRT_NAME(requires_grad)));
    if (position == 0 ? is_true(tensor.attr(LOSSRT_NAME(is_meta))) : is_variable) return nb::none();
    if (is_variable) needs_gradient = is_true(is_grad_enabled_());
    if (needs_gradient && is_true(tensor.attr(LOSSRT_NAME(is_inference))())) return nb::none();
    is_like_last = is_like_last && position < last->names.size() && name.is(last->names[position]);
    arguments.append(tensor);
  }

  if (!is_like_last || arguments.size() != last->names.size()) {
    for (const nb::handle value : options.values()) {
      if (!is_plain_value(value.ptr())) return nb::none();
    }
    nb::list names;
    for (const auto& [name, tensor] : operands) {
      if (!tensor.is_none()) names.append(name);
    }
    last_call_ = call = nb::cast(UsualCall(*this, options, names));
  }
  if (!needs_gradient) {
    return nb::make_tuple(nb::inst_ptr<UsualCall>(call)->run(nb::tuple(arguments), {}));
  }
  arguments.append(call);
  return record_(*arguments);
}

nb::object Shortcut::backward(nb::handle node, const nb::args& upstreams) {
  const nb::object held = node.attr(LOSSRT_NAME(call));
  UsualCall* call = nullptr;
  const nb::handle upstream = upstreams[0];
  // Autograd also passes batched gradients, which have no storage.
  if (!nb::try_cast(held, call) || !call->shortcut.is_quiet() ||
      is_true(call->shortcut.is_grad_enabled_()) || !call->shortcut.is_plain(upstream) ||
      !is_true(call->shortcut.has_storage_(upstream))) {
    return node.attr(LOSSRT_NAME(_forward_cls)).attr(LOSSRT_NAME(backward))(node, *upstreams);
  }
  nb::list gradients;
  gradients.append(call->run(nb::cast<nb::tuple>(node.attr(LOSSRT_NAME(saved_tensors))), upstream));
  for (size_t i = 0; i < call->names.size(); ++i) gradients.append(nb::none());
  return nb::tuple(gradients);
}

nb::object UsualCall::run(const nb::tuple& tensors, nb::handle upstream) {
  const size_t count = names.size() + (upstream ? 1 : 0);
  const auto input = [&](size_t i) -> nb::handle {
    return i < names.size() ? nb::handle(tensors[i]) : upstream;
  };
  std::vector<int64_t> signature;
  signature.reserve(16 * count);
  std::vector<uintptr_t> addresses(count);
  for (size_t i = 0; i < count; ++i) addresses[i] = shortcut.sign(input(i), signature);
  const bool is_signed = std::ranges::count(addresses, 0) == 0;

  // A copy of the pointer, since another thread may replace it while this one lacks the GIL.
  if (const auto last = last_[upstream ? 1 : 0];
      last && is_signed && last->signature == signature) {
    Launch launch = last->launch;
    const uintptr_t stream = launch.place->stream();
    if (&context_for(launch.place->gpu, stream) == launch.context) {
      nb::object result = launch.place->allocate(last->shape, last->strides, last->dtype);
      for (size_t i = 0; i < count; ++i) launch.args.set_integer(last->addresses[i], addresses[i]);
      launch.args.set_integer(last->addresses[count], address_of(result));
      launch.run(stream);
      return result;
    }
  }

  nb::dict inputs, results;
  for (size_t i = 0; i < names.size(); ++i) inputs[names[i]] = tensors[i];
  if (upstream) inputs[LOSSRT_NAME(upstream)] = upstream;
  const nb::handle name = upstream ? LOSSRT_NAME(gradient) : LOSSRT_NAME(loss);
  results[name] = nb::none();
  const Launch launch =
      shortcut.launcher_.run(upstream ? LOSSRT_NAME(backward) : LOSSRT_NAME(forward), options,
                             inputs, results, nb::none());
  nb::object result = results[name];
  if (is_signed && !launch.needed_copies) {
    std::vector<const Field*> fields;
    for (const auto& each : inputs) fields.push_back(launch.args.find(text_of(each.first)));
    fields.push_back(launch.args.find(text_of(name)));
    last_[upstream ? 1 : 0] = std::make_shared<Repeatable>(
        Repeatable{launch, std::move(signature), std::move(fields),
                   nb::tuple(nb::getattr(result, LOSSRT_NAME(shape))),
                   result.attr(LOSSRT_NAME(stride))(), result.attr(LOSSRT_NAME(dtype))});
  }
  return result;
}

}  // namespace lossrt::python
