//! How many elements a run touches. The safe API's soundness rests on this matching `lossrt.h`.

use crate::element::Named;
use crate::{sys, Element};

/// Saturates, so that no extent or stride is negative and no length can cover one too large.
pub(crate) fn signed(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

/// A run's extent: its own, else the descriptor's.
pub(crate) fn extent(run: i64, planned: i64) -> u64 {
    (if run == sys::LOSSRT_AS_PLANNED {
        planned
    } else {
        run
    }) as u64
}

/// A run's stride: its own, else the descriptor's. 0 means dense.
pub(crate) fn stride(run: i64, planned: i64) -> u64 {
    (if run == 0 { planned } else { run }) as u64
}

/// The type of a loss and of its upstream gradient.
pub(crate) fn loss_item<T: Element>(loss_type: i32) -> &'static str {
    match loss_type {
        sys::LOSSRT_VALUE_TYPE_INPUT => T::NAME,
        _ => T::Real::NAME,
    }
}

/// A loss has one value for each of its terms, or one in all.
pub(crate) fn loss_len(reduction: i32, terms: u64) -> u64 {
    match reduction {
        sys::LOSSRT_REDUCTION_NONE => terms,
        _ => 1,
    }
}

/// `[batches, lines, width]`, with the last axis contiguous. Strides of 0 mean dense.
pub(crate) struct Tensor {
    pub batches: u64,
    pub lines: u64,
    pub width: u64,
    pub batch_stride: u64,
    pub line_stride: u64,
}

impl Tensor {
    /// From the first element to past the last, or past the last line's padding.
    pub fn span(&self, padded: bool) -> u64 {
        let or_dense = |stride, dense| if stride == 0 { dense } else { stride };
        let line_stride = or_dense(self.line_stride, self.width);
        let batch_stride = or_dense(self.batch_stride, self.lines.saturating_mul(line_stride));
        let width = if padded {
            self.width.max(line_stride)
        } else {
            self.width
        };
        if self.batches == 0 || self.lines == 0 || width == 0 {
            return 0;
        }
        (self.batches - 1)
            .saturating_mul(batch_stride)
            .saturating_add((self.lines - 1).saturating_mul(line_stride))
            .saturating_add(width)
    }
}
