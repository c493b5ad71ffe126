// Scores a span with a team of 2 to 32 lanes for each row.
#pragma once

#include "kernels/rows/narrow.h"
#include "kernels/rows/segment.h"

namespace lossrt::kernels::rows {

struct LanesPerRow {
  template <class V, bool kGradient, class Real = typename V::Real>
  static LOSSRT_DEVICE Total score(const SpanParams<typename V::Params>& params, const Span& span,
                                   Real factor) {
    using T = typename V::Element;
    const auto& problem = params.problem;
    const int classes = V::classes(problem);
    const int lanes_log2 = params.lanes_log2;
    const Team team = Team::of(thread_index(), lanes_log2);

    T* first_out = nullptr;
    if constexpr (kGradient) {
      first_out = problem.gradient.template row<T>(span.batch, span.first_row);
      if (params.gradient_offset != 0) {
        first_out = reinterpret_cast<T*>(shared_pointer(Span::gathered(params, first_out)));
      }
    }

    Real loss = 0;
    Real weight = 0;
    // Whole warps stay in the loop for the shuffles; teams past the end repeat the last row unseen.
    const int team_in_warp = lane_index() >> lanes_log2;
    LOSSRT_NO_UNROLL
    for (int next = thread_index() >> lanes_log2; next - team_in_warp < span.rows;
         next += block_threads() >> lanes_log2) {
      const bool active = next < span.rows;
      const int index = min(next, span.rows - 1);
      const u32 targets = span.targets + (index * params.targets.row_step);
      const Segment<V, false> segment{
          {span.logits + (index * params.logits.row_step)}, {targets}, 0, classes};
      const auto row = make_row<V>(problem, span.first_position(problem) + index, [&] {
        return read_index(shared_pointer(targets), problem.target_bytes);
      });

      const auto statistics = run_rounds<V>(problem, [&](auto sum, const auto& context) {
        segment.absorb_into(problem, sum, context, team);
        return merge_lanes(problem, sum, team.size);
      });
      const auto scored =
          score_row<V>(problem, row, statistics, widen(segment.logits[target_of<V>(row)]));
      if (active && team.rank == 0) {
        loss += scored.write_outputs();
        weight += row.share;
      }

      if constexpr (kGradient) {
        const auto gradient = scored.gradient(factor);
        T* const out = first_out + (index * problem.gradient.row_stride);
        if (active && row.kept) {
          segment.template write_gradient<kVectorBytes>(problem, gradient, out, team, PlainStore{});
        } else if (active) {
          zero_range(out, classes, team, PlainStore{});
        }
        sync_warp();  // another lane may have written the ordinary formula at the target
        if (!V::is_paired(problem) && active && row.kept && team.rank == 0) {
          out[target_of<V>(row)] = round_to<T>(gradient_at_target<V>(gradient));
        }
      }
    }
    return {loss, weight};
  }
};

}  // namespace lossrt::kernels::rows
