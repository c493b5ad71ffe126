//! Cross entropy's descriptor and arguments.

use crate::descriptor::{Candidates, Role, Run, Runnable, Select, Tunable, Tune};
use crate::element::Named;
use crate::extent::{extent, loss_item, loss_len, stride, Tensor};
use crate::{
    sys, Args, Descriptor, Element, EmptyMean, Input, InvalidTarget, Layout, LossDescriptor,
    ValueType, Output, Pass, Reduction, TargetKind,
};
use std::marker::PhantomData;

/// A cross entropy of logits of type `T`. By default: the forward mean, with `i64` targets.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CrossEntropyDesc<T> {
    raw: sys::lossrt_cross_entropy_desc,
    element: PhantomData<T>,
}

impl<T: Element> CrossEntropyDesc<T> {
    pub fn new(rows: usize, classes: usize) -> Self {
        let mut raw = initialized!(lossrt_cross_entropy_desc_init);
        raw.dtype = T::DTYPE as i32;
        Self {
            raw,
            element: PhantomData,
        }
        .rows(rows)
        .classes(classes)
    }

    pub fn as_raw(&self) -> &sys::lossrt_cross_entropy_desc {
        &self.raw
    }

    setters! {
        batches: usize,
        rows: usize,
        classes: usize,
        logits_batch_stride: usize,
        logits_row_stride: usize,
        logits_class_stride: usize,
        targets_batch_stride: usize,
        targets_row_stride: usize,
        targets_class_stride: usize,
        gradient_batch_stride: usize,
        gradient_row_stride: usize,
        gradient_class_stride: usize,
        ignore_index: i64,
        label_smoothing: f64,
        z_loss: f64,
        softcap: f64,
        logit_scale: f64,
        pass: Pass,
        target_kind: TargetKind,
        layout: Layout,
        reduction: Reduction,
        loss_type: ValueType,
        empty_mean: EmptyMean,
        invalid_target: InvalidTarget,
        has_normalizer: bool,
        has_class_weights: bool,
        has_entropy: bool,
        has_argmax: bool,
    }
}

pub type CrossEntropyArgs<'a, T> = Args<'a, CrossEntropyDesc<T>>;

impl<'a, T: Element> CrossEntropyArgs<'a, T> {
    /// The targets are of the type that the descriptor's `target_kind` names.
    pub fn new(logits: impl Input<'a, Item = T>, targets: impl Input<'a>) -> Self {
        let mut args = Self::from_raw(initialized!(lossrt_cross_entropy_args_init));
        args.raw.logits = args.bind("logits", Role::Input, logits.into_view());
        args.raw.targets = args.bind("targets", Role::Targets, targets.into_view());
        args
    }

    /// The gradient replaces the logits.
    pub fn in_place(logits: impl Output<'a, Item = T>, targets: impl Input<'a>) -> Self {
        let mut args = Self::new(logits, targets);
        args.raw.gradient = args.bind_input_as_gradient();
        args
    }

    buffers! {
        /// Of the descriptor's `loss_type`: one value, or one a row without a reduction.
        loss: Output as Loss,
        gradient: Output<T> as Gradient,
        /// Shaped and typed like the loss.
        upstream: Input as Upstream,
        class_weights: Input<T::Real> as PerClass,
        row_weights: Input<T::Real> as PerRow,
        upstream_lse: Input<T::Real> as PerRow,
        upstream_entropy: Input<T::Real> as PerRow,
        normalizer: Input<T::Real> as One,
        gradient_scale: Input<T::Real> as One,
        row_losses: Output<T::Real> as PerRow,
        lse: Output<T::Real> as PerRow,
        entropy: Output<T::Real> as PerRow,
        z_terms: Output<T::Real> as PerRow,
        argmax: Output<i64> as PerRow,
        divisor: Output<T::Real> as One,
        invalid_count: Output<i64> as One,
    }

    setters! {
        normalizer_value: f64,
        gradient_scale_value: f64,
        batches: usize,
        rows: usize,
        classes: usize,
        logits_batch_stride: usize,
        logits_row_stride: usize,
        logits_class_stride: usize,
        targets_batch_stride: usize,
        targets_row_stride: usize,
        targets_class_stride: usize,
        gradient_batch_stride: usize,
        gradient_row_stride: usize,
        gradient_class_stride: usize,
        accumulate_loss: bool,
        broadcast_upstream: bool,
        /// The gradient must then reach to the end of its last row's stride.
        zero_padding: bool,
    }
}

impl<T: Element> Descriptor for CrossEntropyDesc<T> {}
impl<T: Element> LossDescriptor for CrossEntropyDesc<T> {}

impl<T: Element> Tunable for CrossEntropyDesc<T> {
    const CANDIDATES: Candidates<Self::RawDesc> = sys::lossrt_cross_entropy_candidates;
    const TUNE: Tune<Self::RawDesc, Self::RawArgs> = sys::lossrt_cross_entropy_tune;
}

impl<T: Element> Runnable for CrossEntropyDesc<T> {
    type RawDesc = sys::lossrt_cross_entropy_desc;
    type RawArgs = sys::lossrt_cross_entropy_args;
    const SELECT: Select<Self::RawDesc> = sys::lossrt_cross_entropy_select;
    const RUN: Run<Self::RawArgs> = sys::lossrt_cross_entropy_run;

    fn raw(&self) -> &Self::RawDesc {
        &self.raw
    }

    fn needed_len(&self, args: &Self::RawArgs, role: Role) -> u64 {
        let desc = &self.raw;
        let batches = extent(args.batches, desc.batches);
        let rows = extent(args.rows, desc.rows);
        let classes = extent(args.classes, desc.classes);
        let index_targets = desc.target_kind != sys::LOSSRT_TARGET_SOFT;
        macro_rules! strides {
            ($($field:ident),*) => { [$(stride(args.$field, desc.$field)),*] };
        }
        let [batch_stride, row_stride, class_stride] = match role {
            Role::Input => strides!(logits_batch_stride, logits_row_stride, logits_class_stride),
            Role::Targets => strides!(
                targets_batch_stride,
                targets_row_stride,
                targets_class_stride
            ),
            Role::Gradient => strides!(
                gradient_batch_stride,
                gradient_row_stride,
                gradient_class_stride
            ),
            Role::Upstream if args.broadcast_upstream != 0 => return 1,
            Role::Loss | Role::Upstream => {
                return loss_len(desc.reduction, batches.saturating_mul(rows))
            }
            Role::PerRow => return batches.saturating_mul(rows),
            Role::PerClass => return classes,
            Role::One => return 1,
        };
        let (lines, width, line_stride) = match (role, desc.layout) {
            (Role::Targets, _) if index_targets => (rows, 1, row_stride),
            (_, sys::LOSSRT_LAYOUT_CLASSES_LAST) => (rows, classes, row_stride),
            _ => (classes, rows, class_stride),
        };
        let padded = role == Role::Gradient && args.zero_padding != 0;
        Tensor {
            batches,
            lines,
            width,
            batch_stride,
            line_stride,
        }
        .span(padded)
    }

    fn needed_item(&self, role: Role) -> Option<&'static str> {
        match (role, self.raw.target_kind) {
            (Role::Targets, sys::LOSSRT_TARGET_INDEX_I64) => Some(i64::NAME),
            (Role::Targets, sys::LOSSRT_TARGET_INDEX_I32) => Some(i32::NAME),
            (Role::Targets, sys::LOSSRT_TARGET_INDEX_U8) => Some(u8::NAME),
            (Role::Targets, _) => Some(T::NAME),
            (Role::Loss | Role::Upstream, _) => Some(loss_item::<T>(self.raw.loss_type)),
            _ => None,
        }
    }
}
