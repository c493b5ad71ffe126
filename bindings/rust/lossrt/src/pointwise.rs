//! The descriptor and arguments of the losses that treat each element alone.

use crate::needs::{Need, Needs, Tensor};
use crate::{Element, Input, Loss, Output, ValueType};

loss_descriptor! {
    /// A pointwise loss of inputs of type `T`. By default: the forward mean.
    PointwiseDesc(lossrt_pointwise_desc_init),
    PointwiseArgs(lossrt_pointwise_args_init),
    lossrt_pointwise_desc,
    lossrt_pointwise_args,
    lossrt_pointwise_select,
    lossrt_pointwise_run,
    lossrt_pointwise_candidates,
    lossrt_pointwise_tune
}

impl<T: Element> PointwiseDesc<T> {
    pub fn new(loss: Loss, rows: usize, columns: usize) -> Self {
        Self::defaults().loss(loss).rows(rows).columns(columns)
    }

    setters! {
        rows: usize,
        columns: usize,
        input_row_stride: usize,
        targets_row_stride: usize,
        weights_row_stride: usize,
        gradient_row_stride: usize,
        targets_gradient_row_stride: usize,
        beta: f64,
        delta: f64,
        alpha: f64,
        gamma: f64,
        loss: Loss,
        weights_type: ValueType,
        has_weights: bool,
        has_pos_weights: bool,
        has_targets_gradient: bool,
    }
}

impl<'a, T: Element> PointwiseArgs<'a, T> {
    pub fn new(input: impl Input<'a, Item = T>, targets: impl Input<'a, Item = T>) -> Self {
        let mut args = Self::defaults();
        bind!(args.input as input = input.into_view());
        bind!(args.targets as targets = targets.into_view());
        args
    }

    /// The gradient replaces the input.
    pub fn in_place(input: impl Output<'a, Item = T>, targets: impl Input<'a, Item = T>) -> Self {
        let mut args = Self::new(input, targets);
        bind!(args.gradient as gradient = args.view_of("input"));
        args
    }

    /// The gradient replaces the input, and the targets' gradient the targets.
    pub fn both_in_place(
        input: impl Output<'a, Item = T>,
        targets: impl Output<'a, Item = T>,
    ) -> Self {
        let mut args = Self::in_place(input, targets);
        bind!(args.targets_gradient as targets_gradient = args.view_of("targets"));
        args
    }

    buffers! {
        gradient: Output<T> as gradient,
        targets_gradient: Output<T> as targets_gradient,
        /// Of the descriptor's `weights_type`.
        weights: Input as weights,
        pos_weights: Input<T::Real> as pos_weights,
    }

    setters! {
        rows: usize,
        columns: usize,
        input_row_stride: usize,
        targets_row_stride: usize,
        weights_row_stride: usize,
        gradient_row_stride: usize,
        targets_gradient_row_stride: usize,
        broadcast_weights: bool,
        broadcast_pos_weights: bool,
        /// Each gradient must then reach to the end of its last row's stride.
        zero_padding: bool,
    }
}

impl<T: Element> Needs<'_, PointwiseDesc<T>> {
    fn terms(&self) -> u64 {
        self.matrix(0).span()
    }

    fn matrix(&self, row_stride: u64) -> Tensor {
        Tensor::matrix(extent!(self.rows), extent!(self.columns), row_stride)
    }

    fn input(&self) -> u64 {
        self.matrix(stride!(self.input_row_stride)).span()
    }

    fn targets(&self) -> u64 {
        self.matrix(stride!(self.targets_row_stride)).span()
    }

    fn gradient(&self) -> u64 {
        let gradient = self.matrix(stride!(self.gradient_row_stride));
        gradient.padded(self.args.zero_padding).span()
    }

    fn targets_gradient(&self) -> u64 {
        let gradient = self.matrix(stride!(self.targets_gradient_row_stride));
        gradient.padded(self.args.zero_padding).span()
    }

    fn weights(&self) -> Need {
        let len = match self.args.broadcast_weights {
            0 => self.matrix(stride!(self.weights_row_stride)).span(),
            _ => extent!(self.columns),
        };
        Need::of_value_type::<T>(len, self.desc.weights_type)
    }

    fn pos_weights(&self) -> u64 {
        match self.args.broadcast_pos_weights {
            0 => extent!(self.columns),
            _ => 1,
        }
    }
}
