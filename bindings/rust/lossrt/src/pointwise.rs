//! The descriptor and arguments of the losses that treat each element alone.

use crate::descriptor::{Candidates, Role, Run, Runnable, Select, Tunable, Tune};
use crate::extent::{extent, loss_item, loss_len, stride, Tensor};
use crate::{
    sys, Args, Descriptor, Element, EmptyMean, Input, Loss, LossDescriptor, ValueType, Output, Pass,
    Reduction,
};
use std::marker::PhantomData;

/// A pointwise loss of inputs of type `T`. By default: the forward mean.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct PointwiseDesc<T> {
    raw: sys::lossrt_pointwise_desc,
    element: PhantomData<T>,
}

impl<T: Element> PointwiseDesc<T> {
    pub fn new(loss: Loss, rows: usize, columns: usize) -> Self {
        let mut raw = initialized!(lossrt_pointwise_desc_init);
        raw.dtype = T::DTYPE as i32;
        Self {
            raw,
            element: PhantomData,
        }
        .loss(loss)
        .rows(rows)
        .columns(columns)
    }

    pub fn as_raw(&self) -> &sys::lossrt_pointwise_desc {
        &self.raw
    }

    setters! {
        rows: usize,
        columns: usize,
        input_row_stride: usize,
        targets_row_stride: usize,
        gradient_row_stride: usize,
        beta: f64,
        loss: Loss,
        pass: Pass,
        reduction: Reduction,
        loss_type: ValueType,
        empty_mean: EmptyMean,
        has_normalizer: bool,
    }
}

pub type PointwiseArgs<'a, T> = Args<'a, PointwiseDesc<T>>;

impl<'a, T: Element> PointwiseArgs<'a, T> {
    pub fn new(input: impl Input<'a, Item = T>, targets: impl Input<'a, Item = T>) -> Self {
        let mut args = Self::from_raw(initialized!(lossrt_pointwise_args_init));
        args.raw.input = args.bind("input", Role::Input, input.into_view());
        args.raw.targets = args.bind("targets", Role::Targets, targets.into_view());
        args
    }

    /// The gradient replaces the input.
    pub fn in_place(input: impl Output<'a, Item = T>, targets: impl Input<'a, Item = T>) -> Self {
        let mut args = Self::new(input, targets);
        args.raw.gradient = args.bind_input_as_gradient();
        args
    }

    buffers! {
        /// Of the descriptor's `loss_type`: one value, or one an element without a reduction.
        loss: Output as Loss,
        gradient: Output<T> as Gradient,
        /// Shaped and typed like the loss.
        upstream: Input as Upstream,
        normalizer: Input<T::Real> as One,
        gradient_scale: Input<T::Real> as One,
    }

    setters! {
        normalizer_value: f64,
        gradient_scale_value: f64,
        rows: usize,
        columns: usize,
        input_row_stride: usize,
        targets_row_stride: usize,
        gradient_row_stride: usize,
        accumulate_loss: bool,
        broadcast_upstream: bool,
        /// The gradient must then reach to the end of its last row's stride.
        zero_padding: bool,
    }
}

impl<T: Element> Descriptor for PointwiseDesc<T> {}
impl<T: Element> LossDescriptor for PointwiseDesc<T> {}

impl<T: Element> Tunable for PointwiseDesc<T> {
    const CANDIDATES: Candidates<Self::RawDesc> = sys::lossrt_pointwise_candidates;
    const TUNE: Tune<Self::RawDesc, Self::RawArgs> = sys::lossrt_pointwise_tune;
}

impl<T: Element> Runnable for PointwiseDesc<T> {
    type RawDesc = sys::lossrt_pointwise_desc;
    type RawArgs = sys::lossrt_pointwise_args;
    const SELECT: Select<Self::RawDesc> = sys::lossrt_pointwise_select;
    const RUN: Run<Self::RawArgs> = sys::lossrt_pointwise_run;

    fn raw(&self) -> &Self::RawDesc {
        &self.raw
    }

    fn needed_len(&self, args: &Self::RawArgs, role: Role) -> u64 {
        let desc = &self.raw;
        let lines = extent(args.rows, desc.rows);
        let width = extent(args.columns, desc.columns);
        let line_stride = match role {
            Role::Input => stride(args.input_row_stride, desc.input_row_stride),
            Role::Targets => stride(args.targets_row_stride, desc.targets_row_stride),
            Role::Gradient => stride(args.gradient_row_stride, desc.gradient_row_stride),
            Role::Upstream if args.broadcast_upstream != 0 => return 1,
            Role::Loss | Role::Upstream => {
                return loss_len(desc.reduction, lines.saturating_mul(width))
            }
            Role::PerRow => return lines,
            Role::PerClass => return width,
            Role::One => return 1,
        };
        let padded = role == Role::Gradient && args.zero_padding != 0;
        Tensor {
            batches: 1,
            lines,
            width,
            batch_stride: 0,
            line_stride,
        }
        .span(padded)
    }

    fn needed_item(&self, role: Role) -> Option<&'static str> {
        matches!(role, Role::Loss | Role::Upstream).then(|| loss_item::<T>(self.raw.loss_type))
    }
}
