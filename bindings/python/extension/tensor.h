// Reads a PyTorch tensor through its Python attributes, so that nothing depends on PyTorch's C++
// ABI.
#pragma once

#include <algorithm>

#include "fields.h"
#include "layout.h"

namespace lossrt::python {

// Looking up a string that is made once is several times quicker.
#define LOSSRT_NAME(name)                                                 \
  ([] {                                                                   \
    static const nb::handle interned = PyUnicode_InternFromString(#name); \
    return interned;                                                      \
  }())

inline nb::tuple tuple_of(const Extents& extents) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(static_cast<Py_ssize_t>(extents.size())));
  for (size_t i = 0; i < extents.size(); ++i) {
    PyTuple_SET_ITEM(tuple.ptr(), i, nb::int_(extents[i]).release().ptr());
  }
  return tuple;
}

inline Extents extents_of(nb::handle tuple) {
  const auto items = nb::cast<nb::tuple>(tuple);
  Extents extents(items.size());
  for (size_t i = 0; i < extents.size(); ++i) extents[i] = nb::cast<int64_t>(items[i]);
  return extents;
}

inline uintptr_t address_of(nb::handle tensor) {
  return nb::cast<uintptr_t>(tensor.attr(LOSSRT_NAME(data_ptr))());
}

inline int64_t storage_bytes_of(nb::handle tensor) {
  return nb::cast<int64_t>(tensor.attr(LOSSRT_NAME(untyped_storage))().attr(LOSSRT_NAME(nbytes))());
}

struct Tensor {
  Tensor() = default;

  // Raises unless each element has memory.
  Tensor(nb::handle name, nb::handle tensor) : object(nb::borrow(tensor)) {
    int64_t storage_bytes = 0;
    try {
      storage_bytes = storage_bytes_of(tensor);
      shape = extents_of(tensor.attr(LOSSRT_NAME(shape)));
      strides = extents_of(tensor.attr(LOSSRT_NAME(stride))());
      address = address_of(tensor);
    } catch (nb::python_error& error) {
      nb::raise_from(error, PyExc_TypeError, "%s must be a tensor with strides and memory",
                     nb::str(name).c_str());
    }
    element_bytes = nb::cast<int64_t>(tensor.attr(LOSSRT_NAME(itemsize)));
    if (std::ranges::count(shape, 0) > 0) return;

    const auto first = nb::cast<int64_t>(tensor.attr(LOSSRT_NAME(storage_offset))());
    int64_t last = first;
    for (size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * strides[axis];
    const int64_t needed_bytes = (last + 1) * element_bytes;
    const bool has_memory = address > static_cast<uintptr_t>(first * element_bytes);
    // Autograd passes zeros that are stored nowhere.
    if (storage_bytes < needed_bytes ||
        !(has_memory || nb::cast<bool>(tensor.attr("_is_zerotensor")()))) {
      const nb::str message = nb::str(
          "{} needs {} bytes of storage but has {}: its memory was freed, as FSDP does between "
          "uses, or it never had any");
      throw std::runtime_error(
          message.format(name, needed_bytes, has_memory ? storage_bytes : 0).c_str());
    }
    // Weights that are mapped from a file may begin at any byte.
    is_readable = has_memory && address % element_bytes == 0 &&
                  !nb::cast<bool>(tensor.attr(LOSSRT_NAME(is_neg))());
  }

  nb::object object;
  Extents shape;
  Extents strides;
  uintptr_t address = 0;
  int64_t element_bytes = 0;
  bool is_readable = true;  // its memory holds its values, aligned
};

}  // namespace lossrt::python
