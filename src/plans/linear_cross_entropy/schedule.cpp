// For each chunk of rows: the statistics of all its chunks of classes, and then their gradients.
#include "plans/linear_cross_entropy/schedule.h"

namespace lossrt::plans::linear_cross_entropy {
namespace {

using kernels::advance;
using kernels::Factor;

Factor transposed(const Matrix& matrix) { return {matrix, true}; }

// Calls `visit` with those of the two parts, before and from `cut`, that are not empty.
template <class Visit>
void split_at(int64_t cut, Range range, Visit visit) {
  cut = std::clamp(cut, range.first, range.end());
  if (cut != range.first) visit(Range{range.first, cut - range.first});
  if (cut != range.end()) visit(Range{cut, range.end() - cut});
}

}  // namespace

Scorers::Scorers(const Device& device, const Desc& desc, const Tiling& tiling) {
  lossrt_cross_entropy_desc chunk = without_layer(desc);
  chunk.rows = tiling.rows.size;
  chunk.classes = tiling.classes.size;
  chunk.logits_row_stride = chunk.gradient_row_stride = tiling.logits_stride;
  chunk.dtype = logits_dtype(desc);
  chunk.reduction = LOSSRT_REDUCTION_NONE;
  chunk.loss_type = LOSSRT_VALUE_TYPE_REAL;
  chunk.has_normalizer = 0;
  if (desc.shards == 0 && tiling.has_two_steps(desc)) {
    chunk.shards = 1;
    chunk.total_classes = desc.classes;
  }
  constexpr lossrt_preference kNoWorkspace{sizeof(lossrt_preference), 0, nullptr, 0, 0};
  main = select<cross_entropy::Selection>(device, chunk, kNoWorkspace);
  if (has_gradient(desc) && tiling.classes.count() > 1) {
    chunk.pass = LOSSRT_PASS_BACKWARD;
    backward = select<cross_entropy::Selection>(device, chunk, kNoWorkspace);
  }
}

Schedule::Schedule(const Desc& desc, const Tiling& tiling, const Scorers& scorers, const Run& run,
                   void* workspace, Engine& engine, const Outlet& outlet)
    : desc_(desc),
      tiling_(tiling),
      scorers_(scorers),
      run_(run),
      workspace_(workspace),
      engine_(engine),
      outlet_(outlet),
      rows_(run.hidden.rows, tiling.rows.size),
      classes_(run.weight.rows, tiling.classes.size),
      row_params_(run.rows) {
  const auto if_given = [&](const void* given, const Extent& scaled) {
    return given != nullptr ? scaled.in<void>(workspace) : nullptr;
  };
  row_params_.scalars = tiling.scalars.in<void>(workspace);
  row_params_.row_upstream = tiling.row_upstream.in<void>(workspace);
  row_params_.scaled_upstream_lse = if_given(run.args.upstream_lse, tiling.upstream_lse);
  row_params_.scaled_upstream_entropy =
      if_given(run.args.upstream_entropy, tiling.upstream_entropy);
  row_params_.ones = tiling.ones.in<void>(workspace);
  row_params_.row_losses = tiling.row_losses.in<void>(workspace);
}

// A step finishes one chunk of rows and starts the next, so that an exchange fits between two.
void Schedule::run() const {
  const bool sharded = desc_.shards != 0;
  const int64_t last = sharded ? tiling_.rows.count() : rows_.count();
  for (int64_t step = run_.args.step; step <= (sharded ? run_.args.step : last); ++step) {
    step == 0 ? begin() : finish(rows_[step - 1]);
    step == last ? end() : gather_statistics(rows_[step]);
  }
}

void Schedule::begin() const {
  if (rows_.extent == 0) return;
  if (has_gradient(desc_)) engine_.write_upstreams(row_params_);
  if (desc_.has_bias) {
    engine_.convert(
        {run_.bias, in_workspace(tiling_.bias, 1, classes_.extent, logits_dtype(desc_))});
  }
}

// From the last chunk down, which leaves a full one in the workspace for `finish`.
void Schedule::gather_statistics(Range rows) const {
  if (rows.count == 0) return;
  for (int64_t i = classes_.count() - 1; i >= 0; --i) {
    compute_logits(rows, classes_[i]);
    if (!tiling_.has_two_steps(desc_)) return;
    lossrt_cross_entropy_args args = scorer_args(rows, classes_[i], true);
    args.step = 0;
    args.accumulate_statistics = i != classes_.count() - 1;
    scorers_.main->issue(args, outlet_);
  }
}

void Schedule::finish(Range rows) const {
  if (rows.count == 0) return;
  scorers_.main->issue(scorer_args(rows, classes_[0], true), outlet_);
  if (!has_gradient(desc_)) return;
  propagate(rows, classes_[0]);
  for (int64_t i = 1; i < classes_.count(); ++i) {
    compute_logits(rows, classes_[i]);
    scorers_.backward->issue(scorer_args(rows, classes_[i], false), outlet_);
    propagate(rows, classes_[i]);
  }
}

void Schedule::end() const {
  const auto zero_if = [&](bool has_no_terms, int32_t kind, const Matrix& gradient) {
    if (has_no_terms && (kind == LOSSRT_GRADIENT_INPUT || kind == LOSSRT_GRADIENT_REAL)) {
      engine_.convert({{}, gradient});
    }
  };
  zero_if(classes_.extent == 0, desc_.hidden_gradient_kind, run_.hidden_gradient);
  zero_if(rows_.extent == 0, desc_.weight_gradient_kind, run_.weight_gradient);
  zero_if(rows_.extent == 0, desc_.bias_gradient_kind, run_.bias_gradient);
  if (has_loss(desc_)) {
    engine_.write_loss(row_params_, has_scalar_loss(desc_) ? &run_.output : nullptr);
  }
}

Matrix Schedule::in_workspace(const Extent& extent, int64_t rows, int64_t columns,
                              int32_t dtype) const {
  return {extent.in<void>(workspace_), rows, columns, columns, static_cast<kernels::Dtype>(dtype)};
}

Matrix Schedule::logits_of(Range rows, Range classes) const {
  return in_workspace(tiling_.logits, rows.count, tiling_.logits_stride, logits_dtype(desc_))
      .column_range({0, classes.count});
}

void Schedule::compute_logits(Range rows, Range classes) const {
  const Matrix weight = run_.weight.row_range(classes);
  const Matrix bias =
      in_workspace(tiling_.bias, 1, classes_.extent, logits_dtype(desc_)).column_range(classes);
  split_at(classes.count - odd_classes(classes.count), {0, classes.count}, [&](Range part) {
    engine_.multiply({.left = {run_.hidden.row_range(rows)},
                      .right = transposed(weight.row_range(part)),
                      .out = logits_of(rows, classes).column_range(part),
                      .bias = bias.column_range(part).data});
  });
}

// For the step that has results.
lossrt_cross_entropy_args Schedule::scorer_args(Range rows, Range classes,
                                                bool with_outputs) const {
  const Args& given = run_.args;
  const int64_t offset = rows.first * element_bytes(real_dtype(desc_.dtype));
  const bool scaled = scales_gradient(desc_);
  void* const logits = tiling_.logits.in<void>(workspace_);

  lossrt_cross_entropy_args args = cross_entropy::Selection::planned_args();
  args.rows = rows.count;
  args.classes = classes.count;
  args.logits = logits;
  args.gradient = has_gradient(desc_) ? logits : nullptr;
  args.targets = advance(given.targets, rows.first * row_params_.targets.index_bytes);
  args.class_weights = given.class_weights;
  args.row_weights = advance(given.row_weights, offset);
  args.upstream = advance(row_params_.row_upstream, offset);
  args.upstream_lse =
      advance(scaled ? row_params_.scaled_upstream_lse : given.upstream_lse, offset);
  args.upstream_entropy =
      advance(scaled ? row_params_.scaled_upstream_entropy : given.upstream_entropy, offset);
  if (with_outputs) {
    args.loss = advance(tiling_.row_losses.in<void>(workspace_), offset);
    args.row_losses = advance(given.row_losses, offset);
    args.lse = advance(given.lse, offset);
    args.entropy = advance(given.entropy, offset);
    args.z_terms = advance(given.z_terms, offset);
    args.argmax = advance(given.argmax, rows.first * int64_t{sizeof(int64_t)});
    args.invalid_count = given.invalid_count;
  }
  if (tiling_.has_two_steps(desc_)) {
    void* const statistics = tiling_.statistics.in<void>(workspace_);
    args.step = 1;
    args.first_class = given.first_class + classes.first;
    args.total_classes = row_params_.targets.classes;
    args.own_statistics = desc_.shards != 0 ? given.own_statistics : statistics;
    args.all_statistics = desc_.shards != 0 ? given.all_statistics : statistics;
  }
  return args;
}

// From the gradient of a chunk's logits to the layer's.
void Schedule::propagate(Range rows, Range classes) const {
  Matrix gradient = logits_of(rows, classes);
  if (logits_dtype(desc_) != desc_.dtype) {
    // The factors of a product have one type.
    const Matrix wide = gradient;
    gradient = {wide.data, wide.rows, wide.columns, 2 * wide.stride, run_.hidden.dtype};
    engine_.convert({.from = wide, .to = gradient, .in_place = true});
  }
  const int32_t real = real_dtype(desc_.dtype);
  const Matrix hidden_sum = in_workspace(tiling_.hidden_sum, rows.count, desc_.features, real);
  const Matrix bias_sum = in_workspace(tiling_.bias_sum, 1, classes_.extent, real);
  const Matrix ones = in_workspace(tiling_.ones, 1, rows.count, desc_.dtype);

  // A run with fewer classes than planned may have odd ones, and no room to add them in.
  const bool can_split =
      tiling_.hidden_sum.count != 0 || gradient_dtype(desc_, desc_.hidden_gradient_kind) == real;
  const int64_t odd = can_split ? odd_classes(classes.count) : 0;
  split_at(classes.count - odd, {0, classes.count}, [&](Range part) {
    const Matrix columns = gradient.column_range(part);
    const Range own{classes.first + part.first, part.count};
    add({desc_.hidden_gradient_kind, run_.hidden_gradient.row_range(rows), hidden_sum,
         own.first == 0, own.end() == classes_.extent},
        {columns}, {run_.weight.row_range(own)});
    add_to_weight(rows, own, columns);
    add({desc_.bias_gradient_kind, run_.bias_gradient.column_range(own), bias_sum.column_range(own),
         rows.first == 0, rows.end() == rows_.extent},
        {ones}, {columns});
  });
}

// Classes come in ascending order, so those summed in place are narrowed before the others' results
// take their room.
void Schedule::add_to_weight(Range rows, Range classes, const Matrix& of_logits) const {
  const Matrix& gradient = run_.weight_gradient;
  const bool has_parts = tiling_.weight_sum.count != 0 && rows_.count() > 1;
  const int64_t in_place =
      has_parts && tiling_.sums_in_place ? rows_summed_in_place(classes_.extent) : 0;
  split_at(in_place, classes, [&](Range own) {
    Part part{desc_.weight_gradient_kind, gradient.row_range(own),
              in_workspace(tiling_.weight_sum, own.count, desc_.features, real_dtype(desc_.dtype)),
              rows.first == 0, rows.end() == rows_.extent};
    if (own.first < in_place) {
      part.sum.data = aligned_for_products(gradient.row_range({kLeadRows, 0}).data);
      part.sum = part.sum.row_range(own);
      part.clear_rows = kLeadRows + own.first;
    } else {
      part.sum = part.sum.row_range({own.first - in_place, own.count});
    }
    add(part, transposed(of_logits.column_range({own.first - classes.first, own.count})),
        {run_.hidden.row_range(rows)});
  });
}

void Schedule::add(const Part& part, Factor left, Factor right) const {
  if (part.kind == LOSSRT_GRADIENT_NONE) return;
  const bool direct = part.gradient.dtype == part.sum.dtype || (part.first && part.last);
  engine_.multiply({.left = left,
                    .right = right,
                    .out = direct ? part.gradient : part.sum,
                    .accumulate = !part.first || part.kind == LOSSRT_GRADIENT_ACCUMULATED,
                    .scalars = row_params_.scalars});
  if (direct || !part.last) return;
  // cuBLASLt cannot add to one type and store another. Each row that is narrowed takes one row of
  // the gradient, and clears two.
  for (Range next; next.end() < part.sum.rows;) {
    next = {next.end(), std::min(part.clear_rows + next.end(), part.sum.rows - next.end())};
    engine_.convert({part.sum.row_range(next), part.gradient.row_range(next)});
  }
}

}  // namespace lossrt::plans::linear_cross_entropy
