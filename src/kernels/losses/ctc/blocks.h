// CTC's four kernels: a block takes a sample, a frame, or one direction of a sample's recursion.
#pragma once

#include "kernels/losses/ctc/frames.h"
#include "kernels/losses/ctc/recursion.h"

namespace lossrt::kernels::ctc {

using rows::kTeamBytes;
using rows::kTeamMaxThreads;

constexpr int kSweepMaxThreads = 512;
constexpr int kSweepBytes = 2 * kSweepMaxThreads * sizeof(f64);

LOSSRT_DEVICE void prepare(const Params& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int batch = static_cast<int>(block_index());
  prepare_sample(params, rows::ReducingTeam{}, batch, params.scratch_of(batch));
}

template <class T>
LOSSRT_DEVICE void gather(const Params& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int row = static_cast<int>(block_index());
  const int batch = row / params.frames;
  gather_frame<T>(params, rows::ReducingTeam{}, batch, row % params.frames,
                  params.scratch_of(batch));
}

template <class T>
LOSSRT_DEVICE void differentiate(const Params& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int row = static_cast<int>(block_index());
  const int batch = row / params.frames;
  differentiate_frame<T>(params, rows::ReducingTeam{}, batch, row % params.frames,
                         params.scratch_of(batch),
                         reinterpret_cast<RealOf<T>*>(shared_memory() + kTeamBytes));
}

// Values at a fixed distance, loaded some steps before their use so that no step waits for memory.
template <int kSteps>
struct Lookahead {
  const f64* values;  // if null, all are -inf
  i64 offset;
  i64 stride;
  Array<f64, kSteps> loaded{};

  // Returns what the last call loaded.
  LOSSRT_DEVICE Array<f64, kSteps> advance(int steps_left) {
    const Array<f64, kSteps> ready = loaded;
    LOSSRT_UNROLL
    for (int i = 0; i < kSteps; ++i, offset += stride) {
      loaded[i] = values != nullptr && i < steps_left ? values[offset] : -infinity<f64>();
    }
    return ready;
  }
};

// Takes the pairs from `first_pair` on through all frames: one for each thread but the first, which
// replays the label to their left. The last thread records its own for the next strip. A frame
// costs one barrier. The thread with the sample's last pair returns the log-likelihood.
template <class Real>
LOSSRT_DEVICE f64 sweep_strip(const Params& params, const Scratch& scratch, Direction direction,
                              int first_pair) {
  constexpr int kSteps = sizeof(Real) == 4 ? 6 : 2;  // even, and together longer than a load
  const int thread = thread_index();
  const int index = first_pair + thread - 1;
  const bool replays = thread == 0;
  const bool has_pair = !replays && index <= direction.labels;
  const bool has_label = !replays && index < direction.labels;
  const bool records = has_label && thread == block_threads() - 1;
  const bool may_skip_blank = has_label && direction.may_skip_blank(scratch.labels, index);
  f64* edge = scratch.carried + (direction.is_reversed ? params.frames : 0);

  const i64 first_row = i64{direction.frame_at(0)} * params.pitch();
  const i64 stride = direction.is_reversed ? -params.pitch() : params.pitch();
  Lookahead<kSteps> blanks{has_pair ? scratch.emissions : nullptr, first_row, stride};
  Lookahead<kSteps> labels{has_label ? scratch.emissions : nullptr,
                           first_row + 1 + direction.label_of(index), stride};
  if (replays && first_pair > 0) labels = {edge, 0, 1};
  blanks.advance(direction.frames);
  labels.advance(direction.frames);

  // Two rows of each thread's label, for even and odd steps.
  f64* exchange = reinterpret_cast<f64*>(shared_memory()) + thread;
  Pair pair{-infinity<f64>(), replays && first_pair == 0 ? 0 : -infinity<f64>()};
  exchange[0] = pair.label;
  sync_block();

  i64 cell = direction.lattice_offset(params) + first_row + index;
  bool is_undefined = false;
  LOSSRT_NO_UNROLL
  for (int first = 0; first < direction.frames; first += kSteps) {
    const auto blank = blanks.advance(direction.frames - first - kSteps);
    const auto label = labels.advance(direction.frames - first - kSteps);
    LOSSRT_UNROLL
    for (int i = 0; i < kSteps; ++i, cell += stride) {
      if (first + i == direction.frames) break;
      Pair arrived{};
      if (has_pair) {
        arrived = arrive<Real>(pair, exchange[(i % 2 * kSweepMaxThreads) - 1], may_skip_blank);
      }
      pair = {arrived.blank + blank[i], arrived.label + label[i]};
      exchange[(i + 1) % 2 * kSweepMaxThreads] = pair.label;
      sync_block();
      if (has_pair && params.has_gradient) scratch.lattices[cell] = direction.stored(arrived, pair);
      if (records) edge[first + i] = pair.label;
      is_undefined |= is_nan(blank[i]);
    }
  }
  const f64 previous = replays ? 0 : exchange[(direction.frames % 2 * kSweepMaxThreads) - 1];
  sync_block();
  return is_undefined ? not_a_number<f64>() : log_add<Real>(pair.blank, previous);
}

template <class Real>
LOSSRT_DEVICE void sweep(const Params& params) {
  wait_for_previous_kernel();
  let_next_kernel_start();
  const int batch = static_cast<int>(block_index()) % params.batches;
  const Scratch scratch = params.scratch_of(batch);
  const Direction direction{scratch.sample->frames, scratch.sample->labels,
                            static_cast<int>(block_index()) >= params.batches};
  for (int first = 0; first <= direction.labels; first += block_threads() - 1) {
    const f64 log_likelihood = sweep_strip<Real>(params, scratch, direction, first);
    if (direction.is_reversed || first + thread_index() - 1 != direction.labels) continue;
    const Total total = conclude_sample<Real>(params, batch, *scratch.sample, log_likelihood);
    if (params.loss.totals != nullptr) params.loss.totals[batch] = total;
  }
}

}  // namespace lossrt::kernels::ctc
