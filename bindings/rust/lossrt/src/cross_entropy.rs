//! Cross entropy's descriptor and arguments.

use crate::needs::{Need, Needs, Tensor};
use crate::{sys, Element, Input, Layout, Output};

loss_descriptor! {
    /// A cross entropy of logits of type `T`. By default: the forward mean, with `i64` targets.
    CrossEntropyDesc(lossrt_cross_entropy_desc_init),
    CrossEntropyArgs(lossrt_cross_entropy_args_init),
    lossrt_cross_entropy_desc,
    lossrt_cross_entropy_args,
    lossrt_cross_entropy_select,
    lossrt_cross_entropy_run,
    lossrt_cross_entropy_candidates,
    lossrt_cross_entropy_tune
}

classification!(CrossEntropyDesc, CrossEntropyArgs, |args| {
    args.step != 0 || args.accumulate_statistics != 0
});

impl<T: Element> CrossEntropyDesc<T> {
    pub fn new(rows: usize, classes: usize) -> Self {
        Self::defaults().rows(rows).classes(classes)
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
        layout: Layout,
    }
}

impl<'a, T: Element> CrossEntropyArgs<'a, T> {
    /// The targets are of the type that the descriptor's `target_kind` names.
    pub fn new(logits: impl Input<'a, Item = T>, targets: impl Input<'a>) -> Self {
        let mut args = Self::defaults();
        bind!(args.logits as logits = logits.into_view());
        bind!(args.targets as targets = targets.into_view());
        args
    }

    /// The gradient replaces the logits.
    pub fn in_place(logits: impl Output<'a, Item = T>, targets: impl Input<'a>) -> Self {
        let mut args = Self::new(logits, targets);
        bind!(args.gradient as gradient = args.view_of("logits"));
        args
    }

    buffers! {
        gradient: Output<T> as gradient,
        /// For running one `step` at a time. Aligned to 16, as by [`crate::AlignedBytes`].
        own_statistics: Output<u8> as own_statistics,
        /// Likewise.
        all_statistics: Input<u8> as all_statistics,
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
        /// The gradient must then reach to the end of its last row's stride.
        zero_padding: bool,
        step: usize,
        accumulate_statistics: bool,
    }
}

impl<T: Element> Needs<'_, CrossEntropyDesc<T>> {
    fn terms(&self) -> u64 {
        extent!(self.batches).saturating_mul(extent!(self.rows))
    }

    fn tensor(&self, batch_stride: u64, row_stride: u64, class_stride: u64) -> Tensor {
        let (rows, classes) = (extent!(self.rows), extent!(self.classes));
        let matrix = match self.desc.layout {
            sys::LOSSRT_LAYOUT_CLASSES_LAST => Tensor::matrix(rows, classes, row_stride),
            _ => Tensor::matrix(classes, rows, class_stride),
        };
        matrix.batched(extent!(self.batches), batch_stride)
    }

    fn logits(&self) -> u64 {
        let logits = self.tensor(
            stride!(self.logits_batch_stride),
            stride!(self.logits_row_stride),
            stride!(self.logits_class_stride),
        );
        logits.span()
    }

    fn targets(&self) -> Need {
        let batch_stride = stride!(self.targets_batch_stride);
        let row_stride = stride!(self.targets_row_stride);
        let targets = if self.desc.target_kind == sys::LOSSRT_TARGET_SOFT {
            self.tensor(batch_stride, row_stride, stride!(self.targets_class_stride))
        } else {
            Tensor::matrix(extent!(self.rows), 1, row_stride)
                .batched(extent!(self.batches), batch_stride)
        };
        Need::of_target_kind::<T>(targets.span(), self.desc.target_kind)
    }

    fn gradient(&self) -> u64 {
        let gradient = self.tensor(
            stride!(self.gradient_batch_stride),
            stride!(self.gradient_row_stride),
            stride!(self.gradient_class_stride),
        );
        gradient.padded(self.args.zero_padding).span()
    }
}
