//! What a run needs of each buffer. The safe API's soundness rests on this matching `lossrt.h`.

use crate::element::Named;
use crate::{sys, Descriptor, Element};

/// A descriptor and one run's arguments. Each descriptor type gives it a method for every shape of
/// buffer that it has, which returns a [`Need`] or only a length.
pub(crate) struct Needs<'a, D: Descriptor> {
    pub desc: &'a D::RawDesc,
    pub args: &'a D::RawArgs,
    pub exchange_bytes: u64,
}

impl<D: Descriptor> Needs<'_, D> {
    pub fn one(&self) -> u64 {
        1
    }
}

pub(crate) struct Need {
    /// The elements from the first that the run touches to past the last.
    pub len: u64,
    /// Their type, where the descriptor decides it and the setter's signature cannot.
    pub item: Option<&'static str>,
}

impl From<u64> for Need {
    fn from(len: u64) -> Self {
        Self { len, item: None }
    }
}

impl Need {
    pub fn of<T: Named>(len: u64) -> Self {
        let item = Some(T::NAME);
        Self { len, item }
    }

    pub fn of_value_type<T: Element>(len: u64, value_type: i32) -> Self {
        match value_type {
            sys::LOSSRT_VALUE_TYPE_INPUT => Self::of::<T>(len),
            _ => Self::of::<T::Real>(len),
        }
    }

    pub fn of_target_kind<T: Element>(len: u64, target_kind: i32) -> Self {
        match target_kind {
            sys::LOSSRT_TARGET_INDEX_I64 => Self::of::<i64>(len),
            sys::LOSSRT_TARGET_INDEX_I32 => Self::of::<i32>(len),
            sys::LOSSRT_TARGET_INDEX_U8 => Self::of::<u8>(len),
            _ => Self::of::<T>(len),
        }
    }
}

/// A run's extent: its own, else the descriptor's.
macro_rules! extent {
    ($needs:ident.$field:ident) => {
        match $needs.args.$field {
            crate::sys::LOSSRT_AS_PLANNED => $needs.desc.$field as u64,
            own => own as u64,
        }
    };
}

/// A run's stride: its own, else the descriptor's. 0 means dense.
macro_rules! stride {
    ($needs:ident.$field:ident) => {
        match $needs.args.$field {
            0 => $needs.desc.$field as u64,
            own => own as u64,
        }
    };
}

/// `[batches, lines, width]`, with the last axis contiguous. Strides of 0 mean dense.
#[derive(Clone, Copy)]
pub(crate) struct Tensor {
    pub batches: u64,
    pub lines: u64,
    pub width: u64,
    pub batch_stride: u64,
    pub line_stride: u64,
}

impl Tensor {
    pub fn matrix(lines: u64, width: u64, line_stride: u64) -> Self {
        Self {
            batches: 1,
            lines,
            width,
            batch_stride: 0,
            line_stride,
        }
    }

    pub fn batched(self, batches: u64, batch_stride: u64) -> Self {
        Self {
            batches,
            batch_stride,
            ..self
        }
    }

    /// With each line's padding, if the run zeroes it.
    pub fn padded(mut self, zero_padding: i32) -> Self {
        if zero_padding != 0 {
            self.width = self.width.max(self.line_stride);
        }
        self
    }

    /// From the first element to past the last. Saturates, so that no length can cover a tensor
    /// that is too large.
    pub fn span(self) -> u64 {
        if self.batches == 0 || self.lines == 0 || self.width == 0 {
            return 0;
        }
        let or_dense = |stride, dense| if stride == 0 { dense } else { stride };
        let line_stride = or_dense(self.line_stride, self.width);
        let batch_stride = or_dense(self.batch_stride, self.lines.saturating_mul(line_stride));
        (self.batches - 1)
            .saturating_mul(batch_stride)
            .saturating_add((self.lines - 1).saturating_mul(line_stride))
            .saturating_add(self.width)
    }
}
