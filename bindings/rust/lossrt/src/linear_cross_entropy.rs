//! The descriptor and arguments of a cross entropy that computes its own logits.

use crate::needs::{Need, Needs, Tensor};
use crate::{sys, Element, GradientKind, Input, ValueType};

loss_descriptor! {
    /// The cross entropy of `hidden * weight^T + bias`, all of type `T`. By default: the forward
    /// mean, with `i64` targets and no bias.
    LinearCrossEntropyDesc(lossrt_linear_cross_entropy_desc_init),
    LinearCrossEntropyArgs(lossrt_linear_cross_entropy_args_init),
    lossrt_linear_cross_entropy_desc,
    lossrt_linear_cross_entropy_args,
    lossrt_linear_cross_entropy_select,
    lossrt_linear_cross_entropy_run,
    lossrt_linear_cross_entropy_candidates,
    lossrt_linear_cross_entropy_tune
}

// Its steps hand their work on in the workspace, so only `run_sharded` may number them.
classification!(LinearCrossEntropyDesc, LinearCrossEntropyArgs, |_| false);

impl<T: Element> LinearCrossEntropyDesc<T> {
    pub fn new(rows: usize, features: usize, classes: usize) -> Self {
        Self::defaults()
            .rows(rows)
            .features(features)
            .classes(classes)
    }

    setters! {
        rows: usize,
        features: usize,
        classes: usize,
        hidden_row_stride: usize,
        weight_row_stride: usize,
        hidden_gradient_row_stride: usize,
        weight_gradient_row_stride: usize,
        logits_type: ValueType,
        hidden_gradient_kind: GradientKind,
        weight_gradient_kind: GradientKind,
        bias_gradient_kind: GradientKind,
        has_bias: bool,
    }
}

impl<'a, T: Element> LinearCrossEntropyArgs<'a, T> {
    /// The targets are of the type that the descriptor's `target_kind` names.
    pub fn new(
        hidden: impl Input<'a, Item = T>,
        weight: impl Input<'a, Item = T>,
        targets: impl Input<'a>,
    ) -> Self {
        let mut args = Self::defaults();
        bind!(args.hidden as hidden = hidden.into_view());
        bind!(args.weight as weight = weight.into_view());
        bind!(args.targets as targets = targets.into_view());
        args
    }

    buffers! {
        bias: Input<T> as bias,
        /// Of `T` for [`GradientKind::Input`], else of `T::Real`.
        hidden_gradient: Output as hidden_gradient,
        /// Likewise.
        weight_gradient: Output as weight_gradient,
        /// Likewise.
        bias_gradient: Output as bias_gradient,
    }

    setters! {
        rows: usize,
        classes: usize,
    }
}

impl<T: Element> Needs<'_, LinearCrossEntropyDesc<T>> {
    fn terms(&self) -> u64 {
        extent!(self.rows)
    }

    fn matrix(&self, lines: u64, row_stride: i64) -> u64 {
        Tensor::matrix(lines, self.desc.features as u64, row_stride as u64).span()
    }

    fn hidden(&self) -> u64 {
        self.matrix(extent!(self.rows), self.desc.hidden_row_stride)
    }

    fn weight(&self) -> u64 {
        self.matrix(extent!(self.classes), self.desc.weight_row_stride)
    }

    fn bias(&self) -> u64 {
        extent!(self.classes)
    }

    fn targets(&self) -> Need {
        Need::of_target_kind::<T>(self.terms(), self.desc.target_kind)
    }

    fn gradient(len: u64, kind: i32) -> Need {
        match kind {
            sys::LOSSRT_GRADIENT_REAL | sys::LOSSRT_GRADIENT_ACCUMULATED => {
                Need::of::<T::Real>(len)
            }
            _ => Need::of::<T>(len),
        }
    }

    fn hidden_gradient(&self) -> Need {
        let len = self.matrix(extent!(self.rows), self.desc.hidden_gradient_row_stride);
        Self::gradient(len, self.desc.hidden_gradient_kind)
    }

    fn weight_gradient(&self) -> Need {
        let len = self.matrix(extent!(self.classes), self.desc.weight_gradient_row_stride);
        Self::gradient(len, self.desc.weight_gradient_kind)
    }

    fn bias_gradient(&self) -> Need {
        Self::gradient(self.bias(), self.desc.bias_gradient_kind)
    }
}
