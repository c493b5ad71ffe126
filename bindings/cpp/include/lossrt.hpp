// lossrt for C++17: owning handles, typed enums and exceptions. lossrt.h documents every field.
//
//   const auto plan = lossrt::Context::cuda(0).select(
//       lossrt::CrossEntropyDesc{.rows = 8192, .classes = 128256, .dtype = lossrt::Dtype::kBf16});
//   plan.run({.logits = logits, .targets = targets, .loss = loss}, workspace, bytes, stream);
#pragma once

#include <cstring>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "lossrt.h"

// The inline namespace keeps these names apart from the static library's own.
namespace lossrt {  // NOLINT(modernize-concat-nested-namespaces): that needs C++20
inline namespace v1 {

enum class Status : int32_t {
  kOk = 0,
  kNullPointer = 1,
  kStructTooSmall = 2,
  kUnknownField = 3,
  kUnknownEnum = 4,
  kOutOfRange = 5,
  kInconsistent = 6,
  kSizeOverflow = 7,
  kMisalignedPointer = 8,
  kOverlappingBuffers = 9,
  kWorkspaceMissing = 10,
  kWorkspaceTooSmall = 11,
  kWorkspaceMisaligned = 12,
  kWrongPlan = 13,
  kPreferenceUnmet = 14,
  kUnknownSku = 15,
  kNoDriver = 16,
  kNoDevice = 17,
  kUnsupportedDevice = 18,
  kCudaError = 19,
  kOutOfMemory = 20,
  kInternalError = 21
};

enum class Dtype : int32_t { kF16 = 1, kBf16 = 2, kF32 = 3, kF64 = 4 };
enum class Loss : int32_t { kNone = 0, kCrossEntropy = 1, kSmoothL1 = 2 };
enum class Pass : int32_t { kForward = 0, kBackward = 1, kFused = 2 };
enum class Reduction : int32_t { kNone = 0, kMean = 1, kSum = 2 };
enum class ValueType : int32_t { kReal = 0, kInput = 1 };
enum class EmptyMean : int32_t { kNan = 0, kZero = 1 };
enum class Backend : int32_t { kHost = 0, kCuda = 1 };
enum class Origin : int32_t { kPrecompiled = 0, kPtx = 1, kCompiled = 2 };
enum class TargetKind : int32_t { kIndexI64 = 0, kIndexI32 = 1, kIndexU8 = 2, kSoft = 3 };
enum class InvalidTarget : int32_t { kReport = 0, kIgnore = 1, kTop = 2 };
enum class Layout : int32_t { kClassesLast = 0, kClassesMiddle = 1 };

// What every failing call throws.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}

  Status status() const noexcept { return status_; }

 private:
  Status status_;
};

// A bool as wide as the ABI's.
class Flag {
 public:
  constexpr Flag(bool value = false) noexcept : value_(value ? 1 : 0) {}
  constexpr operator bool() const noexcept { return value_ != 0; }

 private:
  int32_t value_;
};

// ---- Structs: each has the layout of its `Abi`, with typed fields and the defaults in place ----

inline constexpr int64_t kAsPlanned = LOSSRT_AS_PLANNED;
inline constexpr double kNotGiven = std::numeric_limits<double>::quiet_NaN();

struct ContextInfo {
  using Abi = lossrt_context_info;
  uint64_t size = sizeof(Abi);
  const char* name = nullptr;
  Backend backend{};
  int32_t device = 0;
  int32_t architecture = 0;
  int32_t driver_version = 0;
  int32_t multiprocessors = 0;
  int32_t shared_bytes_per_block = 0;
};

struct Preference {
  using Abi = lossrt_preference;
  uint64_t size = sizeof(Abi);
  uint64_t max_workspace_bytes = UINT64_MAX;
  const char* sku = nullptr;
  Flag batch_invariant = false;
  Flag allow_compile = false;
};

// NOLINTBEGIN(bugprone-invalid-enum-default-initialization): the library fills these two.
struct PlanInfo {
  using Abi = lossrt_plan_info;
  uint64_t size = sizeof(Abi);
  const char* sku = nullptr;
  uint64_t workspace_bytes = 0;
  uint64_t workspace_alignment = 0;
  uint64_t fingerprint = 0;
  Loss loss{};
  Pass pass{};
  Dtype dtype{};
  Backend backend{};
  int32_t architecture = 0;
  Origin origin{};
};

struct Guarantee {
  using Abi = lossrt_guarantee;
  uint64_t size = sizeof(Abi);
  Dtype arithmetic_dtype{};
  Dtype accumulator_dtype{};
  Flag deterministic = false;
  Flag batch_invariant = false;
  double loss_relative = 0;
  double loss_absolute = 0;
  double statistic_absolute = 0;
  double gradient_relative = 0;
  double gradient_of_largest = 0;
  double gradient_absolute = 0;
  double gradient_underflow = 0;
  double gradient_cancellation = 0;
};
// NOLINTEND(bugprone-invalid-enum-default-initialization)

struct CrossEntropyDesc {
  using Abi = lossrt_cross_entropy_desc;
  uint64_t size = sizeof(Abi);
  int64_t batches = 1;
  int64_t rows = 0;
  int64_t classes = 0;
  int64_t logits_batch_stride = 0;
  int64_t logits_row_stride = 0;
  int64_t logits_class_stride = 0;
  int64_t targets_batch_stride = 0;
  int64_t targets_row_stride = 0;
  int64_t targets_class_stride = 0;
  int64_t gradient_batch_stride = 0;
  int64_t gradient_row_stride = 0;
  int64_t gradient_class_stride = 0;
  int64_t ignore_index = -100;
  double label_smoothing = 0;
  double z_loss = 0;
  double softcap = 0;
  double logit_scale = 1;
  Pass pass = Pass::kForward;
  Dtype dtype = Dtype::kF32;
  TargetKind target_kind = TargetKind::kIndexI64;
  Layout layout = Layout::kClassesLast;
  Reduction reduction = Reduction::kMean;
  ValueType loss_type = ValueType::kReal;
  EmptyMean empty_mean = EmptyMean::kNan;
  InvalidTarget invalid_target = InvalidTarget::kReport;
  Flag has_normalizer = false;
  Flag has_class_weights = false;
  Flag has_entropy = false;
  Flag has_argmax = false;
};

struct CrossEntropyArgs {
  using Abi = lossrt_cross_entropy_args;
  uint64_t size = sizeof(Abi);
  const void* logits = nullptr;
  const void* targets = nullptr;
  void* loss = nullptr;
  void* gradient = nullptr;
  const void* upstream = nullptr;
  const void* class_weights = nullptr;
  const void* row_weights = nullptr;
  const void* upstream_lse = nullptr;
  const void* upstream_entropy = nullptr;
  const void* normalizer = nullptr;
  const void* gradient_scale = nullptr;
  void* row_losses = nullptr;
  void* lse = nullptr;
  void* entropy = nullptr;
  void* z_terms = nullptr;
  int64_t* argmax = nullptr;
  void* divisor = nullptr;
  int64_t* invalid_count = nullptr;
  double normalizer_value = kNotGiven;
  double gradient_scale_value = 1;
  int64_t batches = kAsPlanned;
  int64_t rows = kAsPlanned;
  int64_t classes = kAsPlanned;
  int64_t logits_batch_stride = 0;
  int64_t logits_row_stride = 0;
  int64_t logits_class_stride = 0;
  int64_t targets_batch_stride = 0;
  int64_t targets_row_stride = 0;
  int64_t targets_class_stride = 0;
  int64_t gradient_batch_stride = 0;
  int64_t gradient_row_stride = 0;
  int64_t gradient_class_stride = 0;
  Flag accumulate_loss = false;
  Flag broadcast_upstream = false;
  Flag zero_padding = false;
  int32_t reserved = 0;
};

struct PointwiseDesc {
  using Abi = lossrt_pointwise_desc;
  uint64_t size = sizeof(Abi);
  int64_t rows = 1;
  int64_t columns = 0;
  int64_t input_row_stride = 0;
  int64_t targets_row_stride = 0;
  int64_t gradient_row_stride = 0;
  double beta = 1;
  Loss loss = Loss::kSmoothL1;
  Pass pass = Pass::kForward;
  Dtype dtype = Dtype::kF32;
  Reduction reduction = Reduction::kMean;
  ValueType loss_type = ValueType::kReal;
  EmptyMean empty_mean = EmptyMean::kNan;
  Flag has_normalizer = false;
  int32_t reserved = 0;
};

struct PointwiseArgs {
  using Abi = lossrt_pointwise_args;
  uint64_t size = sizeof(Abi);
  const void* input = nullptr;
  const void* targets = nullptr;
  void* loss = nullptr;
  void* gradient = nullptr;
  const void* upstream = nullptr;
  const void* normalizer = nullptr;
  const void* gradient_scale = nullptr;
  double normalizer_value = kNotGiven;
  double gradient_scale_value = 1;
  int64_t rows = kAsPlanned;
  int64_t columns = kAsPlanned;
  int64_t input_row_stride = 0;
  int64_t targets_row_stride = 0;
  int64_t gradient_row_stride = 0;
  Flag accumulate_loss = false;
  Flag broadcast_upstream = false;
  Flag zero_padding = false;
  int32_t reserved = 0;
};

struct RescaleDesc {
  using Abi = lossrt_rescale_desc;
  uint64_t size = sizeof(Abi);
  Dtype dtype = Dtype::kF32;
  ValueType loss_type = ValueType::kReal;
};

struct RescaleArgs {
  using Abi = lossrt_rescale_args;
  uint64_t size = sizeof(Abi);
  void* gradient = nullptr;
  const void* upstream = nullptr;
  const void* gradient_scale = nullptr;
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 0;
  int64_t gradient_batch_stride = 0;
  int64_t gradient_row_stride = 0;
};

namespace detail {

inline void check(lossrt_status status) {
  if (status == LOSSRT_STATUS_OK) return;
  throw Error(static_cast<Status>(status),
              std::string(lossrt_status_name(status)) + ": " + lossrt_last_error());
}

template <class Struct>
typename Struct::Abi to_abi(const Struct& value) {
  typename Struct::Abi abi;
  static_assert(sizeof abi == sizeof value && std::is_trivially_copyable_v<Struct>);
  std::memcpy(&abi, &value, sizeof abi);
  abi.size = sizeof abi;
  return abi;
}

// Calls a function that fills a struct.
template <class Struct, class Handle>
Struct query(lossrt_status (*get)(Handle, typename Struct::Abi*), Handle handle) {
  Struct value;
  auto abi = to_abi(value);
  check(get(handle, &abi));
  std::memcpy(static_cast<void*>(&value), &abi, sizeof abi);
  return value;
}

template <auto destroy>
struct Deleter {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    destroy(handle);
  }
};

// The C calls of one descriptor type.
template <class Desc>
struct Calls;

#define LOSSRT_LOSS_CALLS(Name, name)                              \
  template <>                                                      \
  struct Calls<Name##Desc> {                                       \
    using Args = Name##Args;                                       \
    static constexpr auto select = lossrt_##name##_select;         \
    static constexpr auto run = lossrt_##name##_run;               \
    static constexpr auto get_desc = lossrt_##name##_get_desc;     \
    static constexpr auto candidates = lossrt_##name##_candidates; \
    static constexpr auto tune = lossrt_##name##_tune;             \
  }
LOSSRT_LOSS_CALLS(CrossEntropy, cross_entropy);
LOSSRT_LOSS_CALLS(Pointwise, pointwise);
#undef LOSSRT_LOSS_CALLS

}  // namespace detail

// ---- Handles: movable, and usable from many threads at once ----

// What plans of every descriptor type can tell.
class AnyPlan {
 public:
  // Takes ownership.
  explicit AnyPlan(lossrt_plan plan) noexcept : plan_(plan) {}

  lossrt_plan get() const noexcept { return plan_.get(); }
  PlanInfo info() const { return detail::query<PlanInfo>(lossrt_plan_get_info, get()); }
  std::string_view sku() const { return info().sku; }
  size_t workspace_size() const { return info().workspace_bytes; }

  Guarantee precision_guarantee() const {
    return detail::query<Guarantee>(lossrt_plan_get_guarantee, get());
  }

  std::string describe() const {
    const char* text = nullptr;
    detail::check(lossrt_plan_describe(get(), &text));
    return text;
  }

 private:
  std::unique_ptr<lossrt_plan_s, detail::Deleter<lossrt_plan_destroy>> plan_;
};

template <class Desc>
class Plan : public AnyPlan {
 public:
  using Args = typename detail::Calls<Desc>::Args;
  using AnyPlan::AnyPlan;

  Desc desc() const { return detail::query<Desc>(detail::Calls<Desc>::get_desc, get()); }

  void run(const Args& args, void* workspace = nullptr, size_t workspace_bytes = 0,
           lossrt_stream stream = nullptr) const {
    const auto abi = detail::to_abi(args);
    detail::check(detail::Calls<Desc>::run(get(), &abi, workspace, workspace_bytes, stream));
  }
};

template <>
class Plan<RescaleDesc> : public AnyPlan {
 public:
  using Args = RescaleArgs;
  using AnyPlan::AnyPlan;

  void run(const Args& args, lossrt_stream stream = nullptr) const {
    const auto abi = detail::to_abi(args);
    detail::check(lossrt_rescale_run(get(), &abi, stream));
  }
};

class Context {
 public:
  // Takes ownership.
  explicit Context(lossrt_context context) noexcept : context_(context) {}

  static Context host() { return create(lossrt_context_create_host); }
  static Context cuda(int32_t device) { return create(lossrt_context_create_cuda, device); }

  static Context from_cuda_context(void* cuda_context) {
    return create(lossrt_context_create_from_cuda_context, cuda_context);
  }

  static Context from_stream(lossrt_stream stream) {
    return create(lossrt_context_create_from_stream, stream);
  }

  lossrt_context get() const noexcept { return context_.get(); }

  // Not for a temporary, since the name lives as long as the context.
  ContextInfo info() const& { return detail::query<ContextInfo>(lossrt_context_get_info, get()); }
  ContextInfo info() const&& = delete;

  template <class Desc>
  Plan<Desc> select(const Desc& desc, const Preference& preference = {}) const {
    lossrt_plan plan = nullptr;
    choose(detail::Calls<Desc>::select, desc, preference, &plan);
    return Plan<Desc>(plan);
  }

  Plan<RescaleDesc> select(const RescaleDesc& desc) const {
    const auto abi = detail::to_abi(desc);
    lossrt_plan plan = nullptr;
    detail::check(lossrt_rescale_select(get(), &abi, &plan));
    return Plan<RescaleDesc>(plan);
  }

  // The SKUs that can serve, select's choice first. The names live as long as the process.
  template <class Desc>
  std::vector<const char*> candidates(const Desc& desc, const Preference& preference = {}) const {
    size_t count = 0;
    choose(detail::Calls<Desc>::candidates, desc, preference, nullptr, size_t{0}, &count);
    std::vector<const char*> skus(count);
    choose(detail::Calls<Desc>::candidates, desc, preference, skus.data(), skus.size(), &count);
    return skus;
  }

  // The fastest SKU on these buffers, for Preference::sku.
  template <class Desc>
  const char* tune(const Desc& desc, const typename Plan<Desc>::Args& args,
                   lossrt_stream stream = nullptr, const Preference& preference = {}) const {
    const auto abi = detail::to_abi(args);
    const char* sku = nullptr;
    choose(detail::Calls<Desc>::tune, desc, preference, &abi, stream, &sku);
    return sku;
  }

 private:
  template <class Call, class... Arguments>
  static Context create(Call call, Arguments... arguments) {
    lossrt_context context = nullptr;
    detail::check(call(arguments..., &context));
    return Context(context);
  }

  template <class Call, class Desc, class... Rest>
  void choose(Call call, const Desc& desc, const Preference& preference, Rest... rest) const {
    const auto abi_desc = detail::to_abi(desc);
    const auto abi_preference = detail::to_abi(preference);
    detail::check(call(get(), &abi_desc, &abi_preference, rest...));
  }

  std::unique_ptr<lossrt_context_s, detail::Deleter<lossrt_context_destroy>> context_;
};

// The loaded library's LOSSRT_VERSION.
inline int32_t version() noexcept { return lossrt_version(); }

// The number of GPUs: 0 where there is no driver.
inline int32_t device_count() {
  int32_t count = 0;
  const lossrt_status status = lossrt_device_count(&count);
  if (status == LOSSRT_STATUS_NO_DRIVER || status == LOSSRT_STATUS_NO_DEVICE) return 0;
  detail::check(status);
  return count;
}

}  // namespace v1
}  // namespace lossrt
