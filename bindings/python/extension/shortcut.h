// The usual call, whose host time matters most, with no Python between autograd and the library.
// Its options are plain values and its tensors plain ones, nothing observes it, it wants the loss
// alone, and at most the input needs a gradient. _core.pyi describes its use.
#pragma once

#include "launcher.h"

namespace lossrt::python {

class Shortcut;

// Shared by consecutive calls that have the same options, and operands of the same names.
class UsualCall {
 public:
  UsualCall(Shortcut& of, nb::dict given_options, nb::list given_names)
      : shortcut(of), options(std::move(given_options)), names(std::move(given_names)) {}

  // The loss, or given an upstream gradient, the input's. `tensors` begins with one for each name.
  nb::object run(const nb::tuple& tensors, nb::handle upstream);

  Shortcut& shortcut;
  const nb::dict options;
  const nb::list names;

 private:
  // A launch that serves again, with new addresses, for tensors of the same signature.
  struct Repeatable {
    Launch launch;
    std::vector<int64_t> signature;
    std::vector<const Field*> addresses;  // of the inputs, then of the result
    nb::object shape, strides, dtype;     // of the result
  };

  std::array<std::shared_ptr<const Repeatable>, 2> last_;  // forward's and backward's
};

class Shortcut {
 public:
  Shortcut(Launcher& launcher, nb::object for_owner, nb::object record, nb::handle framework);

  // Gives the outputs; or None, having done nothing, if the call is not a usual one.
  nb::object apply(const nb::dict& options, const nb::dict& operands);

  // As a method of autograd's node.
  static nb::object backward(nb::handle node, const nb::args& upstreams);

  const nb::object owner;

 private:
  friend class UsualCall;

  bool is_quiet() const;
  bool is_plain(nb::handle tensor) const;
  uintptr_t sign(nb::handle tensor, std::vector<int64_t>& signature) const;

  Launcher& launcher_;
  nb::object record_, is_grad_enabled_, has_storage_, forward_ad_;
  nb::tuple plain_types_, observers_;
  nb::dict overwritten_;
  const struct ExchangeApi* exchange_ = nullptr;
  nb::object last_call_;
};

}  // namespace lossrt::python
