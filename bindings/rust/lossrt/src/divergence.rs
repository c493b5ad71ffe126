//! The descriptor and arguments of the divergences between a student's and a teacher's logits.

use crate::needs::{Needs, Tensor};
use crate::{Element, Input, Loss, Output};

loss_descriptor! {
    /// A divergence between logits of type `T`. By default: the forward mean, at temperature 1.
    DivergenceDesc(lossrt_divergence_desc_init),
    DivergenceArgs(lossrt_divergence_args_init),
    lossrt_divergence_desc,
    lossrt_divergence_args,
    lossrt_divergence_select,
    lossrt_divergence_run,
    lossrt_divergence_candidates,
    lossrt_divergence_tune
}

impl<T: Element> DivergenceDesc<T> {
    pub fn new(loss: Loss, rows: usize, classes: usize) -> Self {
        Self::defaults().loss(loss).rows(rows).classes(classes)
    }

    setters! {
        batches: usize,
        rows: usize,
        classes: usize,
        logits_batch_stride: usize,
        logits_row_stride: usize,
        teacher_batch_stride: usize,
        teacher_row_stride: usize,
        gradient_batch_stride: usize,
        gradient_row_stride: usize,
        temperature: f64,
        beta: f64,
        loss: Loss,
        has_row_mask: bool,
    }
}

impl<'a, T: Element> DivergenceArgs<'a, T> {
    pub fn new(logits: impl Input<'a, Item = T>, teacher: impl Input<'a, Item = T>) -> Self {
        let mut args = Self::defaults();
        bind!(args.logits as logits = logits.into_view());
        bind!(args.teacher as teacher = teacher.into_view());
        args
    }

    /// The gradient replaces the student's logits.
    pub fn in_place(logits: impl Output<'a, Item = T>, teacher: impl Input<'a, Item = T>) -> Self {
        let mut args = Self::new(logits, teacher);
        bind!(args.gradient as gradient = args.view_of("logits"));
        args
    }

    buffers! {
        gradient: Output<T> as gradient,
        row_mask: Input<u8> as terms,
        row_weights: Input<T::Real> as terms,
        row_losses: Output<T::Real> as terms,
        divisor: Output<T::Real> as one,
    }

    setters! {
        batches: usize,
        rows: usize,
        classes: usize,
        logits_batch_stride: usize,
        logits_row_stride: usize,
        teacher_batch_stride: usize,
        teacher_row_stride: usize,
        gradient_batch_stride: usize,
        gradient_row_stride: usize,
        /// The gradient must then reach to the end of its last row's stride.
        zero_padding: bool,
    }
}

impl<T: Element> Needs<'_, DivergenceDesc<T>> {
    fn terms(&self) -> u64 {
        extent!(self.batches).saturating_mul(extent!(self.rows))
    }

    fn tensor(&self, batch_stride: u64, row_stride: u64) -> Tensor {
        Tensor::matrix(extent!(self.rows), extent!(self.classes), row_stride)
            .batched(extent!(self.batches), batch_stride)
    }

    fn logits(&self) -> u64 {
        let batch_stride = stride!(self.logits_batch_stride);
        self.tensor(batch_stride, stride!(self.logits_row_stride))
            .span()
    }

    fn teacher(&self) -> u64 {
        let batch_stride = stride!(self.teacher_batch_stride);
        self.tensor(batch_stride, stride!(self.teacher_row_stride))
            .span()
    }

    fn gradient(&self) -> u64 {
        let batch_stride = stride!(self.gradient_batch_stride);
        let gradient = self.tensor(batch_stride, stride!(self.gradient_row_stride));
        gradient.padded(self.args.zero_padding).span()
    }
}
