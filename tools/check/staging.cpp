// Puts a case into device memory, and takes its outputs back.
#include "check/staging.h"

#include <algorithm>
#include <utility>

#include "check/format.h"
#include "device/elements.h"

namespace lossrt::check {
namespace {

// The counter starts above 0, since a run must add to it.
constexpr int64_t kPriorInvalidCount = 1000;

View dense(int64_t count) { return {.shape = {1, 1, count}}; }

std::vector<int64_t> as_indices(const std::vector<std::byte>& bytes) {
  std::vector<int64_t> indices(bytes.size() / sizeof(int64_t));
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(indices)).begin());
  return indices;
}

template <typename Index>
std::vector<std::byte> as_bytes_of(const std::vector<int64_t>& indices) {
  const std::vector<Index> narrowed(indices.begin(), indices.end());
  const auto bytes = std::as_bytes(std::span(narrowed));
  return {bytes.begin(), bytes.end()};
}

// Places operands one by one, and remembers how to read the outputs among them.
class Stage {
 public:
  Stage(Arena& arena, const Case& test, int32_t dtype)
      : arena_(arena), test_(test), dtype_(dtype) {}

  Tensor input(const char* name, const View& view, const Placement& at,
               std::span<const double> values, int32_t dtype) {
    const Tensor tensor = place(name, view, dtype, at.misalignment, Poison::kNan);
    arena_.write(tensor, tools::encode(dtype, values));
    return tensor;
  }

  Tensor targets(const View& view) {
    return input("targets", view, test_.targets_at, test_.targets, dtype_);
  }

  void* operand(const char* name, int32_t dtype, std::span<const double> values) {
    const Tensor tensor =
        place(name, dense(std::ssize(values)), dtype, test_.misalignment, Poison::kNan);
    arena_.write(tensor, tools::encode(dtype, values));
    return tensor.address;
  }

  void* indices(const char* name, const View& view, int32_t kind,
                const std::vector<int64_t>& values) {
    const auto put = [&]<typename Index>(Index) {
      const Tensor tensor =
          arena_.place(name, view, sizeof(Index), test_.targets_at.misalignment, Poison::kHuge);
      arena_.write(tensor, as_bytes_of<Index>(values));
      return tensor.address;
    };
    if (kind == LOSSRT_TARGET_INDEX_U8) return put(uint8_t{});
    return kind == LOSSRT_TARGET_INDEX_I32 ? put(int32_t{}) : put(int64_t{});
  }

  void* output(const char* name, int32_t dtype, int64_t count, std::vector<double> Outputs::* field,
               std::span<const double> prior = {}) {
    const Tensor tensor = place(name, dense(count), dtype, test_.misalignment, Poison::kHuge);
    if (!prior.empty()) arena_.write(tensor, tools::encode(dtype, prior));
    read_later(tensor, dtype, field);
    return tensor.address;
  }

  int64_t* argmax(int64_t rows) {
    const Tensor tensor =
        arena_.place("argmax", dense(rows), sizeof(int64_t), test_.misalignment, Poison::kHuge);
    readers_.emplace_back(
        [tensor](Arena& arena, Outputs& out) { out.argmax = as_indices(arena.read(tensor)); });
    return reinterpret_cast<int64_t*>(tensor.address);
  }

  int64_t* invalid_count() {
    const Tensor tensor =
        arena_.place("invalid_count", dense(1), sizeof(int64_t), test_.misalignment, Poison::kHuge);
    arena_.write(tensor, as_bytes_of<int64_t>({kPriorInvalidCount}));
    readers_.emplace_back([tensor](Arena& arena, Outputs& out) {
      out.invalid_count = as_indices(arena.read(tensor)).at(0) - kPriorInvalidCount;
    });
    return reinterpret_cast<int64_t*>(tensor.address);
  }

  // In the place of `replaced`, if that is given.
  void* gradient(const char* name, const View& view, const Placement& at, const Tensor* replaced,
                 std::vector<double> Outputs::* field) {
    const Tensor tensor =
        replaced != nullptr ? *replaced : place(name, view, dtype_, at.misalignment, Poison::kHuge);
    read_later(tensor, dtype_, field);
    if (test_.zero_padding) {
      Tensor padding = tensor;
      padding.offset += view.shape.columns * tensor.element_bytes;
      padding.view.shape.columns = view.row_stride - view.shape.columns;
      read_later(padding, dtype_, &Outputs::zeroed_padding);
    }
    return tensor.address;
  }

  // The outputs that both losses over rows have.
  void row_outputs(auto& args, const auto& options, const auto& wanted) {
    const int32_t real = tools::real_dtype(dtype_);
    if (wanted.row_losses) {
      args.row_losses = output("row_losses", real, test_.shape.all_rows(), &Outputs::row_losses);
    }
    if (wanted.divisor && options.reduction == LOSSRT_REDUCTION_MEAN) {
      args.divisor = output("divisor", real, 1, &Outputs::divisor);
    }
  }

  // Call it last: step 0 is given every output, but may write only its statistics.
  void statistics(lossrt_cross_entropy_args& args, std::span<const std::byte> bytes) {
    const Tensor tensor = arena_.place("statistics", dense(std::ssize(bytes)), 1, 0, Poison::kNan);
    arena_.write(tensor, bytes);
    if (args.step != 0) {
      args.all_statistics = tensor.address;
      return;
    }
    args.own_statistics = tensor.address;
    readers_ = {[tensor](Arena& arena, Outputs& out) { out.statistics = arena.read(tensor); }};
  }

  // The operands that every loss has, but for the targets. Returns the input's address.
  void* shared(auto& args, const auto& options, const Views& views, int64_t unreduced_losses) {
    const int32_t loss_dtype = loss_dtype_of(dtype_, options.loss_type);
    const Tensor tensor = input("input", views.input, test_.input_at, test_.input, dtype_);
    if (options.pass != LOSSRT_PASS_FORWARD) {
      args.gradient = gradient("gradient", views.gradient, test_.gradient_at,
                               test_.in_place ? &tensor : nullptr, &Outputs::gradient);
    }
    if (options.pass != LOSSRT_PASS_BACKWARD) {
      const int64_t count = options.reduction == LOSSRT_REDUCTION_NONE ? unreduced_losses : 1;
      args.loss = output("loss", loss_dtype, count, &Outputs::loss, test_.prior_loss);
    }
    args.upstream = operand("upstream", loss_dtype, test_.upstream);
    args.gradient_scale = scalar("gradient_scale", test_.gradient_scale);
    if (test_.normalizer_in_memory) args.normalizer = scalar("normalizer", test_.normalizer);
    return tensor.address;
  }

  template <typename Args>
  Staged<Args> finish(const Args& args, size_t workspace_bytes) {
    const Tensor workspace =
        arena_.place("workspace", dense(static_cast<int64_t>(workspace_bytes)), 1, 0, Poison::kNan);
    arena_.upload();
    return {args, workspace.address, workspace_bytes,
            [&arena = arena_, workspace, readers = std::move(readers_)] {
              Outputs outputs;
              arena.download();
              for (const auto& read : readers) read(arena, outputs);
              arena.read(workspace);
              arena.require_rest_untouched();
              return outputs;
            }};
  }

 private:
  Tensor place(const char* name, const View& view, int32_t dtype, int64_t misalignment,
               Poison poison) {
    // Zeroed padding reaches past the last row's last element.
    View room = view;
    if (test_.zero_padding) room.shape.columns = std::max(view.shape.columns, view.row_stride);
    Tensor tensor = arena_.place(name, room, tools::element_bytes(dtype), misalignment, poison);
    tensor.view = view;
    return tensor;
  }

  void* scalar(const char* name, const std::optional<double>& value) {
    return value ? operand(name, tools::real_dtype(dtype_), {&*value, 1}) : nullptr;
  }

  void read_later(const Tensor& tensor, int32_t dtype, std::vector<double> Outputs::* field) {
    readers_.emplace_back([=](Arena& arena, Outputs& out) {
      const std::vector<double> values = tools::decode(dtype, arena.read(tensor));
      (out.*field).insert((out.*field).end(), values.begin(), values.end());
    });
  }

  Arena& arena_;
  const Case& test_;
  int32_t dtype_;
  std::vector<std::function<void(Arena&, Outputs&)>> readers_;
};

}  // namespace

Staged<lossrt_cross_entropy_args> stage(Arena& arena, const CrossEntropyCase& test,
                                        size_t workspace_bytes) {
  const auto& options = test.options;
  const int32_t real = tools::real_dtype(options.dtype);
  const int64_t rows = test.shape.all_rows();
  const Views views = views_of(test);
  Stage stage(arena, test, options.dtype);
  auto args = arguments_of(test);

  args.logits = stage.shared(args, options, views, rows);
  args.targets = test.is_soft()
                     ? stage.targets(views.targets).address
                     : stage.indices("targets", views.targets, options.target_kind, test.indices);
  args.class_weights = stage.operand("class_weights", real, test.class_weights);
  args.row_weights = stage.operand("row_weights", real, test.row_weights);
  args.upstream_lse = stage.operand("upstream_lse", real, test.upstream_lse);
  args.upstream_entropy = stage.operand("upstream_entropy", real, test.upstream_entropy);

  const auto& wanted = test.wanted;
  if (wanted.invalid_count && !test.is_soft()) args.invalid_count = stage.invalid_count();
  if (options.pass != LOSSRT_PASS_BACKWARD) {
    const auto per_row = [&](bool on, const char* name, std::vector<double> Outputs::* field) {
      return on ? stage.output(name, real, rows, field) : nullptr;
    };
    stage.row_outputs(args, options, wanted);
    args.lse = per_row(wanted.lse, "lse", &Outputs::lse);
    args.entropy =
        per_row(wanted.entropy && options.has_entropy != 0, "entropy", &Outputs::entropy);
    args.z_terms = per_row(wanted.z_terms, "z_terms", &Outputs::z_terms);
    if (wanted.argmax && options.has_argmax != 0) args.argmax = stage.argmax(rows);
  }
  if (options.shards != 0) stage.statistics(args, test.shard.statistics);
  return stage.finish(args, workspace_bytes);
}

Staged<lossrt_divergence_args> stage(Arena& arena, const DivergenceCase& test,
                                     size_t workspace_bytes) {
  const auto& options = test.options;
  const Views views = views_of(test);
  Stage stage(arena, test, options.dtype);
  auto args = arguments_of(test);
  args.logits = stage.shared(args, options, views, test.shape.all_rows());
  args.teacher = stage.targets(views.targets).address;
  args.row_mask = static_cast<uint8_t*>(stage.indices("row_mask", dense(std::ssize(test.row_mask)),
                                                      LOSSRT_TARGET_INDEX_U8, test.row_mask));
  args.row_weights =
      stage.operand("row_weights", tools::real_dtype(options.dtype), test.row_weights);
  if (options.pass != LOSSRT_PASS_BACKWARD) stage.row_outputs(args, options, test.wanted);
  return stage.finish(args, workspace_bytes);
}

Staged<lossrt_pointwise_args> stage(Arena& arena, const PointwiseCase& test,
                                    size_t workspace_bytes) {
  const auto& options = test.options;
  const Views views = views_of(test);
  Stage stage(arena, test, options.dtype);
  auto args = arguments_of(test);
  args.input = stage.shared(args, options, views, test.shape.elements());
  const Tensor targets = stage.targets(views.targets);
  args.targets = targets.address;
  if (!test.weights.empty()) {
    args.weights =
        stage.input("weights", views.weights, test.weights_at, test.weights, weights_dtype_of(test))
            .address;
  }
  args.pos_weights =
      stage.operand("pos_weights", tools::real_dtype(options.dtype), test.pos_weights);
  if (options.has_targets_gradient != 0) {
    args.targets_gradient =
        stage.gradient("targets_gradient", views.targets_gradient, test.targets_gradient_at,
                       test.targets_in_place ? &targets : nullptr, &Outputs::targets_gradient);
  }
  return stage.finish(args, workspace_bytes);
}

}  // namespace lossrt::check
